"""The supervised systems: alone, beside the probe, or choosing among several classes."""
