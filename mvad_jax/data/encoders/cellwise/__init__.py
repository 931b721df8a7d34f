"""A table for the methods that judge each cell: its values, and how odd each is in its column."""
