"""The folds and the scores: arrays in, arrays out, with no I/O and no clock."""
