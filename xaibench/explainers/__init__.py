"""Explanations, held against the reasons that the rules really have."""
