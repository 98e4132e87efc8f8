"""Expected ranges for Results: setting, storing and checking them."""
