"""Array work that several methods share."""
