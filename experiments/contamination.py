"""Training sets with a known share of anomalies, for the studies of refinement."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

import mvad_jax as mv
from experiments.study import Study
from experiments.tables import Labelled, thinned

PERCENT_LABEL = "anomalies among the training rows (%)"


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def halves(truth: np.ndarray, share: float) -> Split:
    """Half of each class for testing; the other anomalies make up `share` as far as they reach."""
    (normal, later), (pool, unseen) = (
        np.array_split(np.flatnonzero(truth == c), 2) for c in (0, 1)
    )
    wanted = round(len(normal) * share / (1 - share))
    return Split(np.sort(np.r_[normal, pool[:wanted]]), np.r_[later, unseen])


def embeddings(study: Study, pattern: str) -> Iterator[Labelled]:
    """ADBench's ResNet-18 features of the image sets whose names match."""
    for path in study.files(f"embeddings/resnet18_{pattern}.npz"):
        with np.load(path) as file:
            yield thinned(path.stem.removeprefix("resnet18_"), file["X"], file["y"])


def by_share(
    seeds: range,
    data: Labelled,
    detectors: Mapping[str, Callable[..., mv.Detector]],
    shares: Sequence[float],
) -> Iterator[dict[str, Any]]:
    """AUROC and F1 of each fit. Anomalies replace normal rows, so the size is fixed."""
    for seed in seeds:
        rng = np.random.default_rng(seed)
        (normal, later), (pool, unseen) = (
            np.array_split(rng.permutation(np.flatnonzero(data.truth == c)), 2) for c in (0, 1)
        )
        size, test = min(len(normal), int(len(pool) / max(shares))), np.r_[later, unseen]
        for share in shares:
            count = round(share * size)
            train = rng.permutation(np.r_[normal[: size - count], pool[:count]])
            for name, build in detectors.items():
                detector = build(random_state=seed).fit(_rows(data.x, train))
                scores = detector.decision_function(_rows(data.x, test))
                run = {"set": data.name, "percent": 100 * share, "detector": name, "seed": seed}
                yield run | _measures(data.truth[test], scores)


def _measures(truth: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    """F1 flags as many rows as there are anomalies, so it equals precision and recall."""
    return {
        "AUROC": roc_auc_score(truth, scores),
        "F1": truth[np.argsort(-scores)[: truth.sum()]].mean(),
    }


def _rows(x: Any, chosen: np.ndarray) -> Any:
    return getattr(x, "iloc", x)[chosen]
