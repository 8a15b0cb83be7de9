"""Holding rows out as the model will meet them: later rows, new subjects, or at random."""
