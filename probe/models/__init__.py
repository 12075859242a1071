"""The language models: their equations, checkpoint formats, sampling and training.

A checkpoint holds one of two kinds of network. A `Recurrent` one, the mLSTM or the LSTM, is stepped
by our engine, and its `Alphabet` turns text into symbols. An `Encoder`, a Hugging Face model or a
user's, does its own arithmetic. Generation and ablation need a `Recurrent`.
"""
