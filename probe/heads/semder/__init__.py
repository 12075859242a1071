"""SeMDER (Zhang, Xiong and Su 2016), and SCNN, which is SeMDER without its memory.

Both follow the paper's equations 1 to 16, with d1 = 128 or the width of `--embeddings`. Weights
start normal with sigma 0.01, and embeddings from word2vec on the train part. The penalties are
1e-5 for the embeddings, and 1e-4 for the recogniser and the attention. Full-batch L-BFGS runs for
at most 100 iterations; the best on validation is kept, and 30 without a better one end the run.

The paper leaves some things open. Here the memory of an example is its distinct words, from both
arguments. Words that were not in train are left out of the pools. An argument with no known word
pools to zeros, and a pair with no word in the memory gets no semantic vector.
"""
