"""Sparse logistic probes: the solver, the estimator, and the fit of one task."""
