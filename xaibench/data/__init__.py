"""Rows: sampling, training recipes, specific sets, twins and background data."""
