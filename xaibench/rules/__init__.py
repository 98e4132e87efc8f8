"""What is true: variables, conditions and the Problem that joins them."""

GENERAL = "general"
"""The general test set's name, which no condition may take."""
