"""The default method for tables: autoencoders and neighbours, on one scale."""
