"""What is true: variables, conditions and the Problem that joins them."""
