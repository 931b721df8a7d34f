"""One file for each study, with a function `run(study)`."""
