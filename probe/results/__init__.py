"""Typed results, the setting that they were computed under, and how both are stored."""

from probe.results import classification, evidence, probes, replication, steering, supervised, sweep

# Importing a kind makes it known.
__all__ = ["classification", "evidence", "probes", "replication", "steering", "supervised", "sweep"]
