"""The few kinds of plot that the studies share. A bar or band is one deviation over the seeds."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.study import Summary

_MARKERS = "osD^vP<>"


def panels(
    columns: int = 1, rows: int = 1, size: tuple[float, float] = (4.2, 3.6), **shared: object
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row. `size` is one panel's, in inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False, **shared).flat)


def legend(figure: Figure, columns: int = 4, **style: object) -> None:
    """One legend for all panels, below them, where it hides nothing."""
    entries = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, **style)


def curves(axes: Axes, summary: Summary, markers: bool = True, **labels: object) -> None:
    """A line for each column against the index."""
    for (name, mean), marker in zip(summary.mean.items(), itertools.cycle(_MARKERS)):
        mean, sd = mean.dropna(), summary.sd[name][mean.notna()]
        (line,) = axes.plot(mean.index, mean, marker=marker * markers, ms=4, label=name)
        axes.fill_between(mean.index, mean - sd, mean + sd, color=line.get_c(), alpha=0.2, lw=0)
    axes.set(**labels)


def dots(axes: Axes, summary: Summary, **labels: object) -> None:
    """A line of dots for each row, with a dot for each column."""
    names = [", ".join(map(str, np.atleast_1d(name))) for name in summary.mean.index]
    count = summary.mean.shape[1]
    for place, (name, mean) in enumerate(summary.mean.items()):
        heights = np.arange(len(names)) + 0.6 * (place - (count - 1) / 2) / count
        style = {"fmt": _MARKERS[place], "ms": 5, "elinewidth": 1, "label": name}
        axes.errorbar(mean, heights, xerr=summary.sd[name].fillna(0), **style)
    for row in range(0, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    axes.locator_params("x", nbins=6)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), **labels)


def dot_figure(summary: Summary, measure: str = "AUROC") -> Figure:
    figure, (axes,) = panels(size=(7.5, 1.4 + 0.4 * len(summary.mean)))
    dots(axes, summary, xlabel=measure)
    legend(figure)
    return figure


def versus(
    axes: Axes, aurocs: pd.DataFrame, rival: str, ours: str, label: str = "", measure: str = "AUROC"
) -> None:
    """A dot for each row, above the diagonal where `ours` leads."""
    axes.scatter(aurocs[rival], aurocs[ours], s=18, label=label)
    axes.axline((1, 1), slope=1, color="0.8", zorder=0)
    axes.set(xlabel=f"{measure} of {rival}", ylabel=f"{measure} of {ours}")


def mosaic(
    axes: Axes,
    grid: np.ndarray,
    title: str = "",
    rows: Sequence[str] = (),
    columns: Sequence[str] = (),
) -> None:
    """Draw a `(rows, columns, height, width, channels)` grid of images that run from 0 to 1."""
    axes.imshow(np.hstack(list(np.hstack(list(grid)))).clip(0, 1), "gray", vmin=0, vmax=1)
    axes.set_yticks((np.arange(len(rows)) + 0.5) * grid.shape[2] - 0.5, rows)
    axes.set_xticks((np.arange(len(columns)) + 0.5) * grid.shape[3] - 0.5, columns)
    axes.tick_params(length=0)
    axes.set(title=title)
