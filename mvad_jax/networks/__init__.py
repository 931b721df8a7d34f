"""Flax Linen modules, their initialisation, and noise for their inputs."""

from mvad_jax.networks.columnwise import ColumnNetworks
from mvad_jax.networks.convolutional import ConvDecoder, ConvEncoder
from mvad_jax.networks.dense import MLP, Autoencoder
from mvad_jax.networks.initialization import initialize
from mvad_jax.networks.stateful import Network, Variables

__all__ = [
    "MLP",
    "Autoencoder",
    "ColumnNetworks",
    "ConvDecoder",
    "ConvEncoder",
    "Network",
    "Variables",
    "initialize",
]
