"""L1-RDA's features against a plain autoencoder's and robust PCA's, under growing corruption."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier

import mvad_jax as mv
from experiments.images import flat, image_sets, show
from experiments.study import Study

_SHARES = (0, 0.05, 0.1, 0.2, 0.3)
_PICTURED_SHARE = 0.1
_HIDDEN = (128, 24)
_NEVER_SHRINK = 1e6


def run(study: Study) -> None:
    digits = next(image_sets(study, "mnist"))
    clean, records = flat(digits.images), []
    for share in (_PICTURED_SHARE,) if study.quick else _SHARES:
        # A corrupted pixel turns white if it was dark, and black otherwise.
        hit = np.random.default_rng(0).random(clean.shape) < share
        damaged = np.where(hit, clean < 0.5, clean)
        images = damaged.reshape(digits.images.shape)
        robust, plain = mv.RDA(penalty="cell", hidden=_HIDDEN).fit_path(
            images, [None, _NEVER_SHRINK]
        )
        low_rank = robust_pca(damaged)
        features = {
            "L1-RDA": robust.latent_codes(images),
            "plain autoencoder": plain.latent_codes(images),
            "robust PCA": PCA(_HIDDEN[-1], random_state=0).fit_transform(low_rank),
        }
        errors = {name: _forest_error(rows, digits.classes) for name, rows in features.items()}
        records.append({"corrupted share": share, **errors})
        if share == _PICTURED_SHARE:
            restored = robust.reconstruct(images[:10])
            stages = {
                "corrupted": damaged[:10],
                "RDA's L": robust.low_rank_[:10],
                "RDA's |S|": np.abs(robust.sparse_[:10]),
                "RDA restores": restored,
                "plain restores": plain.reconstruct(images[:10]),
                "robust PCA's L": low_rank[:10],
            }
    results = pd.DataFrame(records).set_index("corrupted share")
    study.table("classification_error", results)

    figure = Figure(figsize=(12, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(2, 3))
    results.plot(ax=left, marker="o", ylabel="a random forest's error on the features")
    grid = np.stack([stage.reshape(restored.shape) for stage in stages.values()])
    show(right, grid, f"{_PICTURED_SHARE:.0%} of pixels corrupted")
    right.set_yticks((np.arange(len(stages)) + 0.5) * restored.shape[1], list(stages))
    study.figure("classification_error", figure)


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
