"""A study at work: one model on one corpus, and every operation on it."""
