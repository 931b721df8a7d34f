"""Plots of a detector's results, for notebooks and for the report.

Each takes what a detector returns, draws on `ax`, and returns it. With no `ax`, pyplot makes one.

Names are drawn as written, so "$" never starts mathematics. A character that no font has is spelled
out. After installing a font, delete `fontlist-*.json` in `matplotlib.get_cachedir()`.
"""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from mvad_jax.data.notices import figure_text, listed
from mvad_jax.detectors.settings import COUNT, REAL
from mvad_jax.methods.multiview.model import OUTLIER_KINDS
from mvad_jax.report.lettering import letter, lettered
from mvad_jax.report.score_axis import ScoreAxis
from mvad_jax.report.wording import Cause, causes_in, legible

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "outlier_kinds",
    "precision_curves",
    "reasons",
    "residual_map",
    "roc_curves",
    "scores",
    "scores_by_row",
    "training_curve",
    "view_shares",
]

_ORDINARY, _FLAGGED, _LINE, _RULE = "#9db2c9", "#c8372d", "#2b5c8f", "#1d2733"
_VIEW_COLOURS = ("#2b5c8f", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#6b5b4d")
_CHANCE: dict[str, Any] = {"color": _ORDINARY, "linewidth": 1, "linestyle": (0, (4, 3))}
_BINS = 60
_MOST_POINTS = 500
_MOST_CURVES = 8
_LEAST_SHARE = 0.005


def scores(scores: Any, threshold: float, *, ax: Axes | None = None) -> Axes:
    """How many rows have each score, with the threshold and the flagged rows beyond it."""
    values = _checked_scores(scores, threshold)
    axis, ax = ScoreAxis.fit(values, threshold), _axes(ax)
    low, cut, high = axis.position([axis.low, threshold, axis.high])
    step = (high - low) / _BINS
    # One edge is the threshold, so that no bar holds both kinds of row.
    edges = axis.score(cut + step * np.arange((low - cut) // step - 1, (high - cut) // step + 2))
    flagged = values > threshold
    counts = [np.histogram(values[rows], edges)[0] for rows in (~flagged, flagged)]
    for heights, colour in zip(counts, (_ORDINARY, _FLAGGED), strict=True):
        ax.stairs(heights, edges, fill=True, color=colour, linewidth=0)
    ax.axvline(threshold, **_cut_line(threshold))
    axis.dress(ax.xaxis, "Score")
    ax.set(xlim=edges[[0, -1]], yscale="log", ylim=(0.5, max(2 * np.max(counts), 12)))
    ax.set_ylabel("Rows (log scale)")
    ax.yaxis.set(major_formatter=_whole_numbers(), minor_locator=NullLocator())
    names = f"Not flagged ({(~flagged).sum():,})", f"Flagged ({flagged.sum():,})"
    _legend(ax, [*ax.patches[-2:], ax.lines[-1]], [*names, ax.lines[-1].get_label()])
    return ax


def scores_by_row(scores: Any, threshold: float, *, ax: Axes | None = None) -> Axes:
    """Scores in the rows' order, which shows runs of anomalies.

    Beyond 500 rows, each point is the highest of a run of neighbouring rows.
    """
    values, ax = _checked_scores(scores, threshold), _axes(ax)
    run = -(-len(values) // _MOST_POINTS)
    padded = np.pad(values, (0, -len(values) % run), constant_values=-np.inf)
    rows = np.arange(0, len(values), run) + padded.reshape(-1, run).argmax(1)
    flagged = values[rows] > threshold
    for shown, colour in ((rows[~flagged], _ORDINARY), (rows[flagged], _FLAGGED)):
        ax.plot(shown, values[shown], "o", color=colour, markersize=3.5, markeredgewidth=0)
    cut = ax.axhline(threshold, **_cut_line(threshold))
    axis = ScoreAxis.fit(values[rows], threshold)
    axis.dress(ax.yaxis, "Score")
    low, high = axis.position([axis.low, axis.high])
    ax.set_ylim(axis.score(np.array([low, high]) + (high - low) * np.array([-0.05, 0.05])))
    ax.set_xlabel("Position" if run == 1 else f"Position (the highest of every {run:,} rows)")
    ax.xaxis.set(major_locator=MaxNLocator(5, integer=True), major_formatter=_whole_numbers())
    _legend(ax, [cut], [cut.get_label()])
    return ax


def training_curve(
    history: Mapping[str, Any], name: str = "loss", *, ax: Axes | None = None
) -> Axes:
    """One entry of a detector's `history_`, epoch by epoch."""
    if name not in history:
        found = f"it has {listed(history)}" if history else "this method is not trained in epochs"
        raise ValueError(f"the history has no {name!r}; {found}")
    values, ax = np.asarray(history[name]), _axes(ax)
    shown = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).round().astype(int))
    curves = values[shown].reshape(len(shown), -1)[:, :_MOST_CURVES]
    ax.plot(shown + 1, curves, color=_LINE, marker="o" if len(shown) <= 30 else "", markersize=4)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.set(xlabel="Epoch", ylabel=name.replace("_", " ").capitalize())
    return ax


def reasons(explanation: "pd.DataFrame", row: int = 0, *, ax: Axes | None = None) -> Axes:
    """Each column's share of one row's score, from the table that `explain` returns."""
    causes = [cause for _, cause in causes_in(explanation[explanation["row"] == row])]
    if not causes:
        raise ValueError(f"the explanation has no row {row!r}; its rows count from 0")
    causes = [causes[0], *(cause for cause in causes[1:] if cause.share >= _LEAST_SHARE)]
    ax = _axes(ax)
    ax.barh(range(len(causes)), [cause.share for cause in causes], 0.3, color=_FLAGGED)
    labels, properties = lettered(map(_with_short_names, causes), 76)
    for place, label in enumerate(labels):
        ax.text(0, place - 0.25, label, fontsize="small", in_layout=False, **properties)
    ax.set(xlim=(0, None), ylim=(max(len(causes), 4) - 0.6, -0.7), yticks=[])
    ax.set_xlabel("Share of the score")
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.3g}%"))
    ax.spines["left"].set_visible(False)
    return ax


def view_shares(diagnosis: "pd.DataFrame", top: int = 12, *, ax: Axes | None = None) -> Axes:
    """Each view's share of the blame in the `top` rows of the table that `diagnose` returns."""
    COUNT.check("top", top)
    views, highest, ax = _views(diagnosis), diagnosis.nlargest(top, "score"), _axes(ax)
    _stacked_bars(ax, highest.index, {view: highest[f"share_{view}"] for view in views})
    ax.set(xlim=(0, 1), xlabel="Share of the blame")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def outlier_kinds(diagnosis: "pd.DataFrame", *, ax: Axes | None = None) -> Axes:
    """The flagged rows of the table that `diagnose` returns, by kind and by the view to blame."""
    views, ax = _views(diagnosis), _axes(ax)
    flagged = diagnosis[diagnosis["is_anomaly"] == 1]
    blamed = flagged[[f"share_{view}" for view in views]].to_numpy().argmax(1)
    of_kind = [(flagged["kind"] == kind).to_numpy() for kind in OUTLIER_KINDS]
    counts = np.array([np.bincount(blamed[rows], minlength=len(views)) for rows in of_kind])
    _stacked_bars(ax, OUTLIER_KINDS, dict(zip(views, counts.T, strict=True)))
    ax.set(xlim=(0, max(1.05 * counts.sum(1).max(), 1)), xlabel="Flagged rows, by view to blame")
    ax.xaxis.set(major_locator=MaxNLocator(6, integer=True), major_formatter=_whole_numbers())
    return ax


def residual_map(image: Any, residual: Any, *, peak: float = 0.0, ax: Axes | None = None) -> Axes:
    """An image and, beside it, its residual map in colour over a faint copy.

    The brightest colour stands for the map's largest value, or for `peak` if that is larger.
    """
    pixels, heat = np.atleast_3d(np.asarray(image)), np.asarray(residual, float)
    if pixels.ndim != 3 or pixels.shape[:2] != heat.shape:
        raise ValueError(
            f"expected one image and its residual map, but got the shapes {np.shape(image)} "
            f"and {heat.shape}"
        )
    finite, ax = pixels[np.isfinite(pixels)], _axes(ax)
    low, high = float(finite.min(initial=0)), float(finite.max(initial=1))
    pixels = np.nan_to_num((pixels.astype(float) - low) / (high - low)).clip(0, 1)
    grey = pixels.mean(2, keepdims=True).repeat(3, 2)
    strength = np.sqrt(heat.clip(0) / max(heat.max(), peak, 1e-30))
    colours = mpl.colormaps["inferno"](0.95 * strength)[..., :3]
    marked = colours + 0.3 * grey * (1 - strength[..., None]) * (1 - colours)
    gap = np.ones((len(heat), max(heat.shape[1] // 24, 1), 3))
    ax.imshow(np.hstack([pixels if pixels.shape[2] == 3 else grey, gap, marked]))
    ax.set_axis_off()
    return ax


def roc_curves(evaluation: "pd.DataFrame", *, ax: Axes | None = None) -> Axes:
    """From `evaluate`, each detector's recall against its false alarms. A dot marks its flags."""
    ax = _axes(ax)
    ax.plot([0, 1], [0, 1], **_CHANCE)
    normals = evaluation.attrs.get("rows", 0) - evaluation.attrs.get("anomalies", 0)
    for line, curve, style in _curves(evaluation):
        ax.plot([0, *curve["false_alarm_rate"]], [0, *curve["recall"]], **style)
        false = line["flagged"] * (1 - np.nan_to_num(line["precision"]))
        ax.plot(false / normals, line["recall"], "o", color=style["color"], clip_on=False)
    return _dress_curves(ax, evaluation["auroc"], "AUROC", "Normal rows flagged", "Recall")


def precision_curves(evaluation: "pd.DataFrame", *, ax: Axes | None = None) -> Axes:
    """From `evaluate`, each detector's precision against its recall. A dot marks its flags."""
    ax = _axes(ax)
    for line, curve, style in _curves(evaluation):
        precision = curve["precision"]
        ax.step([0, *curve["recall"]], [precision[0], *precision], where="pre", **style)
        ax.plot(line["recall"], line["precision"], "o", color=style["color"], clip_on=False)
    ax.axhline(evaluation.attrs["anomalies"] / evaluation.attrs["rows"], **_CHANCE)
    return _dress_curves(ax, evaluation["average_precision"], "AP", "Recall", "Precision")


def _curves(evaluation: "pd.DataFrame") -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    if "curves" not in evaluation.attrs:
        raise ValueError("expected the table that evaluate returns")
    for at, (name, line) in enumerate(evaluation.iterrows()):
        turn, colour = divmod(at, len(_VIEW_COLOURS))
        style = {"color": _VIEW_COLOURS[colour], "linestyle": ("-", "--", ":")[turn % 3]}
        yield line, evaluation.attrs["curves"][name], style | {"label": "curve"}


def _dress_curves(ax: Axes, figures: "pd.Series", title: str, across: str, up: str) -> Axes:
    names = [f"{legible(name, 24)} ({title} {value:.3f})" for name, value in figures.items()]
    _legend(ax, [line for line in ax.lines if line.get_label() == "curve"], names, 40, columns=2)
    ax.set(xlabel=across, ylabel=up, xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(6.4, 3.6), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _checked_scores(scores: Any, threshold: float) -> np.ndarray:
    REAL.check("threshold", threshold)
    values = np.asarray(scores)
    if values.ndim != 1 or not values.size or values.dtype.kind not in "iuf":
        raise ValueError("expected one score for each row, such as a detector's decision_scores_")
    if not np.isfinite(values).all():
        raise ValueError("every score must be finite")
    return values.astype(float)


def _cut_line(threshold: float) -> dict[str, Any]:
    label = f"Threshold at {figure_text(threshold)}"
    return {"color": _RULE, "linestyle": (0, (4, 3)), "linewidth": 1, "label": label}


def _whole_numbers() -> FuncFormatter:
    return FuncFormatter(lambda value, _: f"{value:,.0f}")


def _with_short_names(cause: Cause) -> Cause:
    """So that a long name does not push the values out of a label."""
    view = None if cause.view is None else legible(cause.view, 14)
    return cause._replace(view=view, column=legible(cause.subject, 28 if view is None else 18))


def _views(diagnosis: "pd.DataFrame") -> list[str]:
    views = [name.removeprefix("share_") for name in diagnosis if str(name).startswith("share_")]
    if not views:
        raise ValueError("expected the table that a multi-view detector's diagnose returns")
    return views


def _stacked_bars(ax: Axes, names: Any, by_view: dict[str, Any]) -> None:
    few = len(by_view) <= len(_VIEW_COLOURS)
    colours = _VIEW_COLOURS if few else mpl.colormaps["tab20"](np.arange(len(by_view)) % 20)
    places, left, bars = np.arange(len(names)), np.zeros(len(names)), []
    for lengths, colour in zip(by_view.values(), colours, strict=False):
        bars.append(ax.barh(places, lengths, 0.7, left, color=colour))
        left = left + np.asarray(lengths)
    labels, properties = lettered(names, 18)
    ax.set_yticks(places, labels, **properties)
    ax.yaxis.set_inverted(True)
    ax.tick_params(axis="y", length=0)
    _legend(ax, bars, [f"view {view}" if view.isdecimal() else view for view in by_view], 14)


def _legend(
    ax: Axes, handles: list[Any], names: list[Any], width: int = 30, columns: int = 3
) -> None:
    """Above the plot, where it hides nothing."""
    legend = ax.legend(
        handles,
        [""] * len(handles),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderpad=0,
        handlelength=1.2,
        handletextpad=0.5,
        columnspacing=1.2,
    )
    letter(legend.get_texts(), names, width)
