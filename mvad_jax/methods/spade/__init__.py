"""SPADE: self-training from a few labels."""
