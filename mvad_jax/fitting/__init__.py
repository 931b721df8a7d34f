"""Sample, hold out, encode, train, score, threshold, explain and save, for any method."""
