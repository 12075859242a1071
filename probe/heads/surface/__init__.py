"""Classifiers of whatever can be read off the characters without a language model."""
