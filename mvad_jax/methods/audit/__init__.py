"""The default for tables: evidence of a wrong cell, and of a row from another population."""
