"""Whether each VAE gives a known factor a dimension of its own, on generated images."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import mvad_jax as mv
from experiments.figures import dots, panels
from experiments.sprites import information, mutual_information_gap, sprites
from experiments.study import Study, summarise

SEEDS = 5
MODELS = {
    "dCVAE": mv.DCVAE(),
    "dCVAE, gamma=0": mv.DCVAE(gamma=0),
    "dCVAE, gamma=10": mv.DCVAE(gamma=10),
    "dCVAE, conditional prior": mv.DCVAE(prior="conditional"),
    "dCVAE, published": mv.DCVAE.published(),
    "CVAE": mv.CVAE(),
    "VAE": mv.VAE(),
    "BetaVAE": mv.BetaVAE(),
    "FactorVAE": mv.FactorVAE(),
    "RFVAE": mv.RFVAE(),
}
SHARED = {"hidden": (128, 64, 8), "dropout": 0, "batch_size": 64}
MEASURES = ["MIG", "variance restored"]


def run(study: Study) -> None:
    runs = study.runs(_runs(study))
    study.table("means", summarise(runs, "model", MEASURES))
    figure, axes = panels(len(MEASURES), size=(4.2, 4), sharey=True)
    for panel, measure in zip(axes, MEASURES, strict=True):
        dots(panel, summarise(runs, "model", measure), xlabel=measure)
    study.figure("means", figure)


def _runs(study: Study) -> Iterator[dict]:
    data, pictured = sprites(), {}
    for name in list(MODELS)[: 1 if study.quick else None]:
        known = {"condition": data.shapes} if isinstance(MODELS[name], mv.CVAE | mv.DCVAE) else {}
        for seed in study.seeds:
            epochs = 2 if study.quick else 30
            detector = MODELS[name].copy(random_state=seed, epochs=epochs, **SHARED)
            pixels = detector.fit(data.images, **known).encode(data.images)
            shares = information(detector.latent_codes(data.images, **known), data)
            pictured.setdefault(name, shares)
            error = np.square(detector.reconstruct(data.images, **known) - pixels).mean()
            measures = mutual_information_gap(shares), 1 - error / pixels.var(0).mean()
            yield {"model": name, "seed": seed} | dict(zip(MEASURES, measures, strict=True))
    study.figure("information", _information_figure(pictured))


def _information_figure(models: dict[str, pd.DataFrame]) -> Figure:
    rows = 2 if len(models) > 1 else 1
    figure, axes = panels(len(models) // rows, rows, size=(2.7, 2), sharex=True, sharey=True)
    for panel, (name, shares) in zip(axes, models.items(), strict=True):
        picture = panel.imshow(shares.T, vmin=0, vmax=1)
        panel.set(title=name, xticks=shares.index)
        panel.set_yticks(range(shares.shape[1]), shares.columns)
    figure.supxlabel("dimension of the code", fontsize="medium")
    figure.colorbar(picture, ax=axes, label="share of the factor's entropy")
    return figure
