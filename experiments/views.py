"""Multi-view sets for the studies, and the two protocols that plant outliers in them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import load_wine
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import minmax_scale

import mvad_jax as mv
from experiments.figures import dots, legend, panels
from experiments.study import Study, summarise

KINDS = ("attribute", "class", "both")
UCI_TABLES = ("glass", "ionosphere", "pima", "vowel", "wdbc", "wine", "zoo")
MIXES = ((2, 5, 8), (2, 8, 5), (5, 2, 8), (5, 8, 2), (8, 2, 5), (8, 5, 2))
"""The literature's six settings: percent of the rows for each of `KINDS`."""
EVEN_MIX = (5, 5, 5)


class ViewSet(NamedTuple):
    views: list[np.ndarray]
    classes: np.ndarray


class Task(NamedTuple):
    """Views with planted outliers, the rows to fit on, and the rows to rank."""

    views: list[np.ndarray]
    kinds: np.ndarray
    train: np.ndarray
    test: np.ndarray
    seed: int

    def rows(self, chosen: np.ndarray) -> list[np.ndarray]:
        return [view[chosen] for view in self.views]

    def fit(self, method: str, published: bool = False, **settings: Any) -> Any:
        kind = getattr(mv, method)
        detector = (kind.published if published else kind)(random_state=self.seed, **settings)
        return detector.fit(self.rows(self.train))

    def scores(self, method: str, **settings: Any) -> np.ndarray:
        return self.fit(method, **settings).decision_function(self.rows(self.test))

    def measure(self, method: str, **settings: Any) -> dict[str, float]:
        return self.aurocs(self.scores(method, **settings))

    def knn_scores(self) -> np.ndarray:
        """Distance to the fifth neighbour in the joined views, not counting the row itself."""
        joined = np.hstack(self.views)
        index = NearestNeighbors(n_neighbors=6).fit(joined[self.train])
        distances = index.kneighbors(joined[self.test])[0]
        return np.where(self.train[self.test], distances[:, 5], distances[:, 4])

    def aurocs(self, scores: np.ndarray) -> dict[str, float]:
        """All outliers against the normal rows, then each kind against them."""
        kinds = self.kinds[self.test]
        normal = kinds == "normal"
        chosen = {"all": ~normal} | {kind: kinds == kind for kind in KINDS}
        return {
            name: roc_auc_score(odd[odd | normal], scores[odd | normal]) if odd.any() else np.nan
            for name, odd in chosen.items()
        }


def load(study: Study, name: str) -> ViewSet:
    """A set scaled to [0, 1]. A UCI table is cut in two; a quick run cuts up Wine for any name."""
    if study.quick:
        x, classes = load_wine(return_X_y=True)
        views = mv.split_views(x, 3)
    elif name in UCI_TABLES:
        table = pd.read_csv(study.file(f"uci/{name}.csv"))
        classes = table.pop("class").to_numpy()
        # Vowel's first column is the speaker, not a measurement.
        views = mv.split_views(table.drop(columns=["V1"] if name == "vowel" else []), 2)
    else:
        with np.load(study.file(f"multiview/{name}.npz")) as file:
            views, classes = [file[key] for key in sorted(file) if key != "y"], file["y"].ravel()
    return ViewSet([minmax_scale(np.asarray(view, float)) for view in views], classes)


def task_for(method: str, data: ViewSet, percents: tuple[float, ...], seed: int) -> Task:
    """CGAE fits and ranks every row. MultiVAE fits one half's normal rows, and ranks the other."""
    shares = {f"{kind}_share": percent / 100 for kind, percent in zip(KINDS, percents, strict=True)}
    views, kinds = mv.plant_outliers(*data, **shares, random_state=seed)
    if method == "CGAE":
        return Task(views, kinds, np.ones(len(kinds), bool), np.ones(len(kinds), bool), seed)
    half = np.random.default_rng([seed, 1]).random(len(kinds)) < 0.5
    return Task(views, kinds, half & (kinds == "normal"), ~half, seed)


def with_gaps(task: Task, share: float) -> Task:
    """The task with one view, drawn at random, missing in `share` of the rows."""
    rng, rows = np.random.default_rng([task.seed, 2]), len(task.kinds)
    lost = np.where(rng.random(rows) < share, rng.integers(len(task.views), size=rows), -1)
    views = [np.where((lost == v)[:, None], np.nan, view) for v, view in enumerate(task.views)]
    return task._replace(views=views)


def auroc_by_kind(runs: pd.DataFrame, lines: str, series: str, **layout: Any) -> Figure:
    """A panel of dots for each kind of outlier."""
    figure, axes = panels(len(KINDS), sharey=True, **layout)
    for panel, kind in zip(axes, KINDS, strict=True):
        dots(panel, summarise(runs, lines, kind, series), title=kind, xlabel="AUROC")
    legend(figure)
    return figure
