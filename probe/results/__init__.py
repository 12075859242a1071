"""Typed results, the setting that they were computed under, and how both are stored."""

from probe.results import evidence, probes, steering, supervised

__all__ = ["evidence", "probes", "steering", "supervised"]  # Importing a kind makes it known.
