"""Training rows that cure what an audit found."""
