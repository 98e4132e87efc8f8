"""Figures that the paper publishes, in percent. Reports show them; no band is set from them.

Steging, Schomaker and Verheij, "The XAI paradox: Systems that perform well for the wrong reasons".
"""

# Tables 1 and 2: accuracy in general, on the first condition and on the second.
ACCURACIES = {
    "tree": {
        ("parity", "exact"): (98.50, 17.48, 78.75),
        ("parity", "m_of_n"): (99.99, 30.36, 81.75),
        ("m_of_n", "exact"): (99.99, 96.00, 32.53),
    },
    "network": {
        ("parity", "exact"): (99.65, 14.59, 78.31),
        ("parity", "m_of_n"): (100.00, 30.59, 81.65),
        ("m_of_n", "exact"): (99.99, 99.88, 26.14),
    },
}

# Table 3: what a larger n does to a condition's own accuracy, beside another condition.
DIRECTIONS = {
    ("parity", "exact"): "decreases",
    ("parity", "m_of_n"): "decreases",
    ("exact", "parity"): "increases",
    ("exact", "m_of_n"): "decreases",
    ("m_of_n", "parity"): "increases",
    ("m_of_n", "exact"): "decreases",
}
