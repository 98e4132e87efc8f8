"""Models meet rows: plan, evaluate and audit, and the Result that they give."""
