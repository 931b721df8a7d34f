"""SRR: self-supervise, refine, repeat."""
