"""Learning from verdicts on rows, on top of any method: a Gaussian process, and its queue."""
