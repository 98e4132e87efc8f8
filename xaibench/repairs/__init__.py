"""Cures for what an audit found: training rows, constraints, and a guard around the model."""
