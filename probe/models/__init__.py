"""The mLSTM: its equations, its checkpoint formats and its training."""
