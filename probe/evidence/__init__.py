"""Whether a probe's result can be believed: intervals, controls, sparsity and the verdict."""
