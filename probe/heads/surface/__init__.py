"""Classifiers of whatever can be read off the characters without a language model.

Each finds something that the others miss, in any script:

    ngrams    Many weak cues, by a ridge.
    cues      One decisive cue, which a ridge dilutes: a short n-gram, a word, an ending or a pair
              of words; an argument's first and last three characters and words; shared words.
    shares    What a mean state holds, such as the share of vowels, by a lasso.
    shape     Thresholds and combinations, by boosted trees: lengths, counts of capitals, digits
              and marks, how alike the arguments are, and the counts of the clearest cues.
    length    Length, from few examples.
    identity  A label that follows a marked word.
"""
