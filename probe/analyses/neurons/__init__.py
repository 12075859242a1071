"""Inside a neuron: what it responds to, and what happens when it is held or pushed."""
