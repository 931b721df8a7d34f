"""One variational autoencoder, and the loss terms that make it each member of the family."""
