"""Inputs that are read a block at a time, because they may be larger than memory."""
