"""Fit and score: settings in; thresholds, explanations and model files out."""
