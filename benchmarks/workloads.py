"""Generated tables of three shapes, and how each detector and its nearest peer is set to work."""

from typing import Any

import numpy as np

SHAPES = {"small": (1_000, 12), "tall": (250_000, 20), "wide": (600, 1_500)}

_AUTOENCODER = ("pyod.models.auto_encoder.AutoEncoder", {"verbose": 0})
_VAE = ("pyod.models.vae.VAE", {"verbose": 0})
PEERS: dict[str, tuple[str, dict[str, Any]]] = {
    "AutoDetector": ("pyod.models.iforest.IForest", {}),
    "DERM": _AUTOENCODER,
    "CGAE": _AUTOENCODER,
    "MultiVAE": _VAE,
    "GDE": ("pyod.models.pca.PCA", {}),
    "GMM": ("pyod.models.gmm.GMM", {"n_components": 4}),
    "Neighbors": ("pyod.models.knn.KNN", {}),
    "OCSVM": ("pyod.models.ocsvm.OCSVM", {}),
    "GOAD": _AUTOENCODER,
    "SRR": ("pyod.models.mcd.MCD", {}),
    "SPADE": ("sklearn.ensemble.RandomForestClassifier", {"n_jobs": -1}),
    "RDA": _AUTOENCODER,
    **dict.fromkeys(("VAE", "BetaVAE", "CVAE", "FactorVAE", "RFVAE", "DCVAE"), _VAE),
}


def table(shape: str) -> np.ndarray:
    """Skewed columns with a few hidden factors, a third of them whole numbers."""
    rng, (rows, columns) = np.random.default_rng(7), SHAPES[shape]
    x = rng.normal(size=(rows, 4)) @ rng.normal(size=(4, columns))
    x = np.exp(x / 4) + 0.1 * rng.normal(size=x.shape)
    x[:, ::3] = np.round(10 * x[:, ::3])
    return x


def labels(rows: int) -> np.ndarray:
    """A tenth labelled, of which a tenth are anomalies."""
    place = np.arange(rows) % 100
    return np.where(place < 10, place == 0, -1)


def conditions(rows: int) -> np.ndarray:
    return np.arange(rows) % 4
