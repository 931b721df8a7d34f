"""Ensembles on disjoint parts, the cuts on their scores, and the rows that they agree on."""
