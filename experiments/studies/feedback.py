"""What a review finds with feedback and without, and what it leaves of the other rows' ranking."""

import copy
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

import mvad_jax as mv
from experiments.figures import panels, versus
from experiments.mistakes import mixed_tables, with_mistakes
from experiments.study import Study, summarise
from experiments.tables import adbench, oddbench

SEEDS = 1
ROUNDS, AT_A_TIME = 5, 20
MOST_COLUMNS = 64
MOST_MIXED_ROWS = 5000


def reviews(table: Any, truth: np.ndarray, seed: int) -> Iterator[dict[str, float]]:
    """After each round, the anomalies found and the average precision of the rows still unseen."""
    detector, rows = mv.AutoDetector(random_state=seed).fit(table), getattr(table, "iloc", table)
    unaided, seen = detector.decision_scores_, np.zeros(len(truth), bool)
    for count in AT_A_TIME * np.arange(1, ROUNDS + 1):
        rest = np.flatnonzero(~seen)
        queue = rest[detector.review_queue(rows[rest], AT_A_TIME)]
        seen[queue] = True
        scores = detector.feedback(rows[queue], truth[queue]).decision_scores_
        left = {"AP": scores, "AP unaided": unaided} if truth[~seen].any() else {}
        yield {
            "reviewed": count,
            "found": truth[seen].sum(),
            "found unaided": truth[np.argsort(-unaided, kind="stable")[:count]].sum(),
            **{name: average_precision_score(truth[~seen], s[~seen]) for name, s in left.items()},
        }


def rejections(table: pd.DataFrame, seed: int) -> Iterator[dict[str, float]]:
    """For each common first reason of the top 100 rows, who stays there once three are rejected."""
    fitted = mv.AutoDetector(random_state=seed).fit(table)
    top = np.argsort(-fitted.decision_scores_)[: min(100, len(table) // 3)]
    why = fitted.explain(table.iloc[top], 1)
    seen, expected = (pd.to_numeric(why[own], "coerce") for own in ("observed", "expected"))
    sides = np.where(seen.notna(), (seen > expected).astype(str), why["observed"].astype(str))
    for own in why.groupby([why["column"], sides], dropna=False).indices.values():
        if len(own) >= len(top) // 10:
            scores = copy.copy(fitted).feedback(table.iloc[top[own[:3]]], 0).decision_scores_
            stays = np.isin(top, np.argsort(-scores)[: len(top)])
            yield {"same cause": stays[own[3:]].mean(), "others": np.delete(stays, own).mean()}


def tasks(study: Study) -> Iterator[tuple[str, str, Any, np.ndarray]]:
    tables = [own for own in (*adbench(study), *oddbench(study)) if own.x.shape[1] <= MOST_COLUMNS]
    for name, x, truth in sorted(tables, key=lambda table: table.x.shape[1]):
        if truth.sum() >= 100:
            yield "100 or more anomalies", name, x, truth
        elif study.quick or (truth.sum() >= 20 and len(x) > 10 * AT_A_TIME):
            yield "20 to 99 anomalies", name, x, truth
    for name, table in mixed_tables(study):
        damaged, wrong = with_mistakes(table[:MOST_MIXED_ROWS], 0)
        yield "planted wrong cells", name, damaged, damaged.index.isin(wrong.index).astype(int)


def run(study: Study) -> None:
    warnings.simplefilter("ignore", mv.DataWarning)
    runs = study.runs(
        {"suite": suite, "set": name, "seed": seed, **found}
        for suite, name, table, truth in tasks(study)
        for seed in study.seeds
        for found in reviews(table, truth, seed)
    )
    measures = ["found", "found unaided", "AP", "AP unaided"]
    study.table("rounds", summarise(runs, ["suite", "reviewed"], measures))
    last = runs[runs["reviewed"] == ROUNDS * AT_A_TIME].groupby(["suite", "set"])[measures].mean()
    figure, axes = panels(len(suites := last.groupby("suite")), size=(3.6, 3.8))
    for panel, (suite, sets) in zip(axes, suites, strict=True):
        versus(panel, sets / (ROUNDS * AT_A_TIME), "found unaided", "found")
        panel.set(title=suite, xlabel="Share true, unaided", ylabel="Share true, with feedback")
    study.figure("found_by_set", figure)

    causes = study.runs(
        (
            {"set": name, "seed": seed, **found}
            for name, table in mixed_tables(study)
            for seed in study.seeds
            for found in rejections(table[:MOST_MIXED_ROWS], seed)
        ),
        "rejections",
    )
    study.table("still_on_top", causes[["same cause", "others"]].agg(["mean", "count"]))
