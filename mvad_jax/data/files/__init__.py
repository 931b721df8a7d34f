"""Files on disk: finding, parsing and writing them."""
