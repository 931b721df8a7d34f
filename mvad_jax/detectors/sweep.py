"""Many fits of one detector, trained together."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mvad_jax.data.notices import tell
from mvad_jax.detectors.base import Detector, fit_all
from mvad_jax.fitting.running import RUNNING_SETTINGS

if TYPE_CHECKING:
    import pandas as pd

Grid = Mapping[str, Iterable[Any]]

_READING_SETTINGS = ("anomaly_value", "column_types", "views")


def sweep(
    detector: Detector,
    X: Any,
    grid: Grid | Sequence[Grid],
    *,
    measure: Callable[[Any], Mapping[str, Any]] | None = None,
    **known: Any,
) -> "pd.DataFrame":
    """Fit a copy of `detector` for each combination of settings. Each equals its solo fit.

    Copies that differ only in seeds and continuous settings are trained in one compiled `vmap`.
    Any other setting, such as `hidden`, may be swept too, at one compilation for each value.

    Args:
        detector: Gives the settings that are not swept. It is left as it is.
        X: The rows to fit, as for `fit`.
        grid: The values to try, as `{setting: values}`; or a list of such grids.
        measure: A function of a fitted copy that returns more columns, as a dict.
        known: What else `fit` takes, such as `labels=` or `condition=`.

    Returns:
        One row for each copy: its swept settings, its last `loss`, the share of rows `flagged`,
        what `measure` returned, and the fitted `detector`, which is None if training diverged.

    >>> import mvad_jax as mv
    >>> rows = np.random.default_rng(0).normal(size=(200, 4))
    >>> table = mv.sweep(mv.GDE(), rows, {"shrinkage": [0.0, 0.5]})
    >>> list(table.columns), len(table)
    (['shrinkage', 'loss', 'flagged', 'detector'], 2)
    """
    import pandas as pd

    points = _points(grid)
    members = [detector.copy(**point) for point in points]
    inspect.signature(detector.fit).bind(X, **known)  # Refuses what this detector cannot use.
    failures = fit_all(members, X, **known)
    if len(failures) == len(members):
        raise failures[members[0]]
    if failures:
        tell(f"training diverged in {len(failures)} of {len(members)} fits; they have no detector")

    swept = dict.fromkeys(itertools.chain(*points))

    def row(member: Detector) -> dict[str, Any]:
        settings = {name: member.get_params()[name] for name in swept}
        if member in failures:
            return settings
        losses = member.history_.get("loss", [np.nan])
        results = {"loss": losses[-1], "flagged": member.labels_.mean()}
        return results | dict(measure(member) if measure else {}) | settings

    table = pd.DataFrame(map(row, members))
    fitted = pd.Series([None if m in failures else m for m in members], dtype=object)
    return table[[*swept, *table.columns.drop(list(swept))]].assign(detector=fitted)


def _points(grid: Grid | Sequence[Grid]) -> list[dict[str, Any]]:
    points = []
    for part in [grid] if isinstance(grid, Mapping) else grid:
        for name, values in part.items():
            if name in (*RUNNING_SETTINGS, *_READING_SETTINGS):
                raise ValueError(f"{name} cannot be swept; set it on the detector")
            if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
                raise ValueError(f"the values of {name} must be a list, such as [{values!r}]")
        points += [
            dict(zip(part, point, strict=True)) for point in itertools.product(*part.values())
        ]
    if not points:
        raise ValueError("the grid has no combination to try")
    return points
