"""Why a rule failed: counterexamples, boundaries, accounts, groups and causes."""
