"""Whether a result can be believed. Arrays go in and numbers come out: no torch, no files."""
