"""Accuracy studies on the public interface: `python -m experiments NAME`."""
