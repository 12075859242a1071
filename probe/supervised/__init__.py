"""What supervision reaches: SeMDER (Zhang, Xiong and Su 2016) and its baselines."""
