"""DERM: collaborative autoencoders under an aggregated loss."""
