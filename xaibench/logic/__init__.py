"""What is true of a row, and how likely: variables, conditions and the decision they make."""
