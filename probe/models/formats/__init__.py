"""One reader for each kind of checkpoint."""
