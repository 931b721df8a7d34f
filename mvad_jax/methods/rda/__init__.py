"""Robust deep autoencoders."""
