"""Fitted maps from typed rows to float32 features, and back to users' terms."""
