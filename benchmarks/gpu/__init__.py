"""The cases of `python -m benchmarks gpu`, the processes that run them, and its table."""
