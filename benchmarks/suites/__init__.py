"""One file for each suite, with a function `run(data)` that prints its figures."""
