"""What training rows looked like, and what has changed in a later batch."""
