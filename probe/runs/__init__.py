"""The run folder: which corpus and model it studies, and what has been found."""
