"""Models meet rows: evaluate, audit and repair, and the Result that they give."""
