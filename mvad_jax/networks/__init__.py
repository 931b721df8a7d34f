"""Flax Linen modules, their initialisation, and noise for their inputs."""

from mvad_jax.networks.columnwise import ColumnNetworks
from mvad_jax.networks.convolutional import ConvDecoder, ConvEncoder
from mvad_jax.networks.dense import MLP, Autoencoder
from mvad_jax.networks.initialization import initialize
from mvad_jax.networks.pretrained import load_dinov2
from mvad_jax.networks.stateful import Network, Variables
from mvad_jax.networks.transformer import VisionTransformer

__all__ = [
    "MLP",
    "Autoencoder",
    "ColumnNetworks",
    "ConvDecoder",
    "ConvEncoder",
    "Network",
    "Variables",
    "VisionTransformer",
    "initialize",
    "load_dinov2",
]
