"""One reader per file format. Each yields `Annotation`s and leaves the clean-up to `collect`."""
