"""`Model`, which calls any library's, and our own classifiers: the paper's two, and torch's."""
