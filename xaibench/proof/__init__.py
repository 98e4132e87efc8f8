"""Proof that a model follows its rules on every row, or a row on which it does not."""
