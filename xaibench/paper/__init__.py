"""The paper's experiments, tables and figures. Nothing imports them: see `suite.py`."""
