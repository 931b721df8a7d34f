"""What users name: each detector's settings, docstring and own verbs."""
