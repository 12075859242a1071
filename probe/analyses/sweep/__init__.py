"""Models, layers and read-outs side by side, on identical examples and folds."""
