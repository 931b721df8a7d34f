"""What a table's columns hold: text, numbers and dates, and each column's role."""
