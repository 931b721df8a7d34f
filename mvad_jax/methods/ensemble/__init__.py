"""Autoencoders and distances on one scale, which find rows of another population."""
