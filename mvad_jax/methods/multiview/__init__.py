"""Multi-view detection: two models, and the scoring and diagnosis that they share."""
