"""The kinds of rule, the scores that they give, and the Problem that joins them."""

GENERAL = "general"
"""The general test set's name, which no rule may take."""

SPECIFIC, NEAR, REAL, EDGES = RULE_SETS = ("specific", "near", "real", "edges")
"""What each rule is tested on."""
