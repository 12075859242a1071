"""One table of options. Flags, keywords, folder names and printed commands all come from it.

Nothing here imports NumPy, so that `--help` is instant.
"""
