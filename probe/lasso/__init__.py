"""Sparse logistic probes: the solver, the estimator, and the choice of C.

`Solver` takes proximal Newton steps on a working set, warm-started along the path. `Quadratic`
holds the float32 Hessian, extends it as columns join, and keeps it until the curvature has drifted.
Each step alternates coordinate descent with a Cholesky solve over the active weights. The solver
changes to float64 when float32 could not resolve the optimality condition.
"""
