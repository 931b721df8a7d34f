"""L1-RDA's features against a plain autoencoder's and robust PCA's, under growing corruption."""

from collections.abc import Iterator

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier

import mvad_jax as mv
from experiments.figures import curves, mosaic, panels
from experiments.images import flat, image_sets
from experiments.study import Study, summarise

SEEDS = 1
_SHARES = (0, 0.05, 0.1, 0.2, 0.3)
_PICTURED_SHARE = 0.1
_HIDDEN = (128, 24)
_NEVER_SHRINK = 1e6


def run(study: Study) -> None:
    errors = summarise(study.runs(_runs(study)), "percent corrupted", "error", "features")
    study.table("classification_error", errors)
    figure, (axes,) = panels(size=(5.5, 4))
    curves(axes, errors, xlabel="pixels corrupted (%)", ylabel="a random forest's error")
    axes.legend(title="on the features of")
    study.figure("classification_error", figure)


def _runs(study: Study) -> Iterator[dict]:
    digits = next(image_sets(study, "mnist"))
    clean = flat(digits.images)
    for seed in study.seeds:
        for share in (_PICTURED_SHARE,) if study.quick else _SHARES:
            # A corrupted pixel turns white if it was dark, and black otherwise.
            hit = np.random.default_rng(seed).random(clean.shape) < share
            damaged = np.where(hit, clean < 0.5, clean)
            images = damaged.reshape(digits.images.shape)
            detector = mv.RDA(penalty="cell", hidden=_HIDDEN, random_state=seed)
            robust, plain = detector.fit_path(images, [None, _NEVER_SHRINK])
            low_rank = robust_pca(damaged)
            features = {
                "L1-RDA": robust.latent_codes(images),
                "plain autoencoder": plain.latent_codes(images),
                "robust PCA": PCA(_HIDDEN[-1], random_state=0).fit_transform(low_rank),
            }
            for name, rows in features.items():
                run = {"percent corrupted": 100 * share, "features": name, "seed": seed}
                yield run | {"error": _forest_error(rows, digits.classes)}
            if (seed, share) == (0, _PICTURED_SHARE):
                _draw_stages(study, images[:10], robust, plain, low_rank[:10])


def _draw_stages(
    study: Study, images: np.ndarray, robust: mv.RDA, plain: mv.RDA, by_pca: np.ndarray
) -> None:
    low_rank, sparse = robust.decompose(images)
    stages = {
        "corrupted": images,
        "RDA's L": low_rank,
        "RDA's |S|": np.abs(sparse),
        "RDA restores": robust.reconstruct(images),
        "plain restores": plain.reconstruct(images),
        "robust PCA's L": by_pca,
    }
    figure, (axes,) = panels(size=(8, 4.4))
    grid = np.stack([stage.reshape(low_rank.shape) for stage in stages.values()])
    mosaic(axes, grid, f"{_PICTURED_SHARE:.0%} of pixels corrupted", list(stages))
    study.figure("decomposition", figure)


def robust_pca(x: np.ndarray) -> np.ndarray:
    """L in min |L|_* + |S|_1 / sqrt(max(x.shape)) with L + S = x, by an augmented Lagrangian."""
    weight, penalty = max(x.shape) ** -0.5, 1.25 / np.linalg.eigvalsh(x.T @ x)[-1] ** 0.5
    sparse, dual = np.zeros_like(x), np.zeros_like(x)
    for _ in range(50):
        target = x - sparse + dual / penalty
        # The Gram matrix gives the singular values of a tall matrix far sooner than an SVD does.
        squares, axes = np.linalg.eigh(target.T @ target)
        kept = np.maximum(0, 1 - 1 / (penalty * np.sqrt(squares.clip(1e-12))))
        low_rank = target @ (axes * kept @ axes.T)
        rest = x - low_rank + dual / penalty
        sparse = rest - rest.clip(-weight / penalty, weight / penalty)
        gap = x - low_rank - sparse
        if np.linalg.norm(gap) < 1e-3 * np.linalg.norm(x):
            break
        dual, penalty = dual + penalty * gap, penalty * 1.5
    return low_rank


def _forest_error(features: np.ndarray, classes: np.ndarray) -> float:
    cut = len(classes) * 7 // 10
    forest = RandomForestClassifier(50, random_state=0).fit(features[:cut], classes[:cut])
    return 1 - forest.score(features[cut:], classes[cut:])
