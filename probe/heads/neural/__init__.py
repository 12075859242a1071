"""The supervised models of Cianflone (2017): the CNN of chapter 3, and chapter 4's seq2seq."""
