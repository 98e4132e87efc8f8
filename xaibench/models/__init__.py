"""The paper's two models and an adapter for torch, all as scikit-learn binary classifiers."""
