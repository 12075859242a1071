"""The supervised models of Cianflone (2017): the CNN of chapter 3, and chapter 4's seq2seq.

It is not known which of his settings gave the thesis's figures. Both are trained alike:

                Here                                       His seq2seq
    Words       The 10,000 commonest, 60 to an argument;   The same, but others are deleted
                others become an unknown symbol
    Embeddings  64 wide and learned, for words seen        GoogleNews word2vec, frozen
                twice; or `--embeddings`, frozen
    Dropout     0.5, and a fifth of the words are hidden   0.5 or 0.7
    Adam        Rate 0.003, batches of 64, each gradient   0.001, batches of 32
                value clipped to 1
    Epochs      The best on validation of at most 20;      Of 70 or 200
                six without a better one end the run

An epoch is at least 50 batches, so a small train part is read several times in one. Padding never
changes a score. On a CPU they train on one thread, since more did not help the seq2seq.
"""
