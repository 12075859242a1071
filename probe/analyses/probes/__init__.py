"""The thesis's study: a lasso probe for each sense and split."""
