"""Rows: users' frames, sampling, training recipes, and the rows that rules are tested on."""
