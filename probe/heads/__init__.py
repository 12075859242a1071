"""Classifiers of a task's examples, behind one interface: `head.Head`."""
