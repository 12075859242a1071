"""One model on one corpus: opening it, drawing its tasks, and fitting systems on them."""
