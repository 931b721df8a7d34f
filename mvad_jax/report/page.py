"""The HTML report: one file, with nothing to fetch."""

import base64
import hashlib
import importlib.resources
import os
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup

import mvad_jax
from mvad_jax.data.checks.findings import sentences
from mvad_jax.data.encoders.images import ImageEncoder
from mvad_jax.data.encoders.photographs import PhotoEncoder
from mvad_jax.data.encoders.views import ViewsEncoder, table_encoders
from mvad_jax.data.files.atomic import FileKind, replacing
from mvad_jax.data.notices import column_title, figure_text
from mvad_jax.data.opening import open_input
from mvad_jax.data.streams.stream import Stream
from mvad_jax.data.table import Name
from mvad_jax.detectors.base import Detector
from mvad_jax.detectors.settings import COUNT, UNSET
from mvad_jax.fitting.checking import Checked
from mvad_jax.report import plots
from mvad_jax.report.causes import Group, groups_of
from mvad_jax.report.duplicates import duplicates_in
from mvad_jax.report.embedding import chart, residual_picture, webp_url
from mvad_jax.report.events import events_of
from mvad_jax.report.heat_maps import cards
from mvad_jax.report.privacy import private_columns
from mvad_jax.report.ranking import Ranking, condition_of, rank
from mvad_jax.report.rows import columns_of, places_in, worth_showing
from mvad_jax.report.wording import Cause, legible

TOP_ROWS, MOST_ROWS = 50, 1000
PAGE_FILE = FileKind.marked("an HTML page", b"<!DOCTYPE html>", ".html", ".htm")

_CHARTED_REASONS = 5
_MOST_GROUPS, _ROWS_OF_EACH_GROUP = 12, 20
_MOST_EVENTS = 20
_ORDINARY_IMAGES = 4
_FULLY_LIT = 8
_MOST_SORTED = 1_000_000


class _Row(NamedTuple):
    position: int
    place: str
    score: float
    p_value: float
    flagged: bool
    causes: list[Cause]


def write_report(
    detector: Detector,
    X: Any,
    path: str | os.PathLike[str],
    *,
    top: int | None = None,
    title: str | None = None,
    condition: Any = None,
) -> None:
    """Score and check `X` with a fitted detector, and write one HTML page to review it in.

    Args:
        top: How many of the highest rows to show. Unset, all flagged rows are shown up to 1,000,
            and no fewer than 50 rows; of images, 50 are.
        title: What to call the data.
        condition: Each row's condition, if the detector was fitted with them.

    A row is named by its line in a text file, its key, its image file, its pandas index or else its
    position from 0. Up to 40 columns are shown, starting with identifiers and the marked cells, and
    hovering shows up to 400 characters of a cell. If some scores lie far out, the score axis turns
    logarithmic away from the median, and says "compressed scale". Reasons are counted over at most
    the 10,000 highest rows.
    """
    (COUNT | UNSET).check("top", top)
    PAGE_FILE.check_place(path)
    X = open_input(X, detector.encoder_.file_shape)
    source = detector.open(X).source
    if not len(source):
        raise ValueError("a report needs at least one row")
    checked = detector.checked(source, condition=condition)
    ranking = rank(detector, source, checked.scores, top or TOP_ROWS, condition, every=False)
    private = private_columns(detector)
    shown = detector, source, ranking, X, places_in(X, private)
    write_page(path, *shown, checked, top=top, title=title, private=private)


def write_page(
    path: str | os.PathLike[str],
    detector: Detector,
    source: Any,
    ranking: Ranking,
    data: Any,
    place: Callable[[int], str],
    checked: Checked | None = None,
    *,
    top: int | None = None,
    least: int = 0,
    title: str | None = None,
    private: Collection[Name] = (),
) -> None:
    """The report on rows already ranked. It shows the cells of `data`, but no `private` column.

    It shows the `top` rows or, if that is unset, those worth a review and at `least` so many.
    """
    threshold, flagged = detector.threshold_, int(ranking.flagged.sum())
    holds_images = isinstance(detector.encoder_, ImageEncoder | PhotoEncoder)
    groups = groups_of(detector, source, ranking, _MOST_GROUPS, checked)
    if top is None:
        wanted = max(0 if holds_images else min(flagged, MOST_ROWS), least, TOP_ROWS)
        highest = _with_each_group(ranking, groups if flagged > wanted else [], wanted)
    else:
        highest = ranking.top(top)

    def described(rows: np.ndarray) -> list[_Row]:
        scores, flags, causes = ranking.scores, ranking.flagged, ranking.causes
        return [
            _Row(row, place(row), scores[row], p_value, flags[row], causes.get(row, []))
            for row, p_value in zip(rows.tolist(), ranking.p_values_of(scores[rows]), strict=True)
        ]

    shown = described(highest)
    held, places = (
        (data[highest], np.arange(len(highest))) if isinstance(data, Stream) else (data, highest)
    )
    columns = columns_of(detector.encoder_, held, places, [row.causes for row in shown], private)
    parts = {
        "title": title,
        "version": mvad_jax.__version__,
        "noun": "image" if holds_images else "row",
        "count": len(ranking.scores),
        "flagged": flagged,
        "findings": [*sentences(checked.findings, flagged)] if checked else [],
        "duplicates": [*duplicates_in(checked.survey, place)] if checked else [],
        "groups": groups,
        "group_of": {row: at for at, group in enumerate(groups) for row in group.rows},
        "ungrouped": min(flagged, len(ranking.causes)) - sum(len(group.rows) for group in groups),
        # Marks are kept in the browser under this name, so that no other report takes them.
        "identity": hashlib.sha256(repr([row[:3] for row in shown]).encode()).hexdigest()[:16],
        "explained": len(ranking.causes),
        "rows": shown,
        "column_count": len(columns),
        "columns": worth_showing(columns),
        "histogram": chart(plots.scores, ranking.scores, threshold),
        "sequence": chart(plots.scores_by_row, ranking.scores, threshold),
        **_model(detector),
    }
    if holds_images:
        ordinary = _ordinary_rows(ranking)
        parts["pictures"] = _pictures(detector, source, ranking, highest, ordinary)
        parts["photographs"] = isinstance(detector.encoder_, PhotoEncoder)
        parts["ordinary"] = described(ordinary)
    elif shown[0].causes:
        first = highest[:1]
        why = detector.explain(
            source[first], _CHARTED_REASONS, condition=condition_of(first, ranking.condition)
        )
        parts["first_reasons"] = chart(plots.reasons, why)
    if isinstance(detector.encoder_, ViewsEncoder):
        parts["views"] = _views(detector, source, ranking, place, highest)
    events, parts["event_count"] = events_of(detector, source, ranking, place, _MOST_EVENTS)
    parts["events"] = [(event, *described(np.array([event.peak]))) for event in events]
    with replacing(path, PAGE_FILE) as file:
        file.write(_template().render(parts).encode())


def _model(detector: Detector) -> dict[str, Any]:
    """What the page says of the detector, whatever rows it scores."""
    left_out: dict[str, list[Any]] = {}
    for name, why in detector.left_out_.items():
        left_out.setdefault(why, []).append(name)
    history, choice = detector.history_, detector.fitted_.choice
    return {
        "detector": detector,
        "method": type(choice.detector if choice else detector).__name__,
        "choice": choice and choice.reason,
        "trained_rows": detector.training_rows_,
        "sampled_rows": None if (sampled := detector.sampled_rows_) is None else len(sampled),
        "is_series": detector.fitted_.known_profile.is_series,
        "layouts": {view: own.layout for view, own in table_encoders(detector.encoder_).items()},
        "left_out": left_out,
        "training": chart(plots.training_curve, history) if "loss" in history else None,
    }


def _with_each_group(ranking: Ranking, groups: list[Group], count: int) -> np.ndarray:
    """So many of the highest rows, in order, where the highest few of every group come first."""
    kept = [row for group in groups for row in group.rows[:_ROWS_OF_EACH_GROUP]]
    chosen = set([*dict.fromkeys([*kept, *ranking.top(count).tolist()])][:count])
    return np.array([row for row in ranking.causes if row in chosen], int)


def _pictures(
    detector: Detector, source: Any, ranking: Ranking, highest: np.ndarray, ordinary: np.ndarray
) -> list[str]:
    rows = np.concatenate([highest, ordinary])
    images = source[rows]
    if isinstance(detector.encoder_, PhotoEncoder):
        return [*map(webp_url, cards(detector, images, ranking.scores[rows]))]
    maps = detector.residual_map(images, condition=condition_of(rows, ranking.condition))
    # A map holds shares, which would make an ordinary image look as guilty as any.
    maps = maps * (ranking.scores[rows] - ranking.scores.min())[:, None, None]
    lit = min(len(highest), int(ranking.flagged.sum()) or _FULLY_LIT, _FULLY_LIT)
    peak = np.median(maps[:lit].max((1, 2)))
    pairs = zip(detector.encode(images), maps, strict=True)
    return [residual_picture(image, residual, peak) for image, residual in pairs]


def _ordinary_rows(ranking: Ranking) -> np.ndarray:
    """A few from the middle of those that are not flagged."""
    step = len(ranking.scores) // _MOST_SORTED + 1
    rows = np.flatnonzero(~ranking.flagged[::step]) * step
    return rows[np.argsort(ranking.scores[rows])][len(rows) // 2 :][:_ORDINARY_IMAGES]


def _views(
    detector: Any, source: Any, ranking: Ranking, place: Callable[[int], str], shown: np.ndarray
) -> dict[str, Any]:
    rows = ranking.top(max(int(ranking.flagged.sum()), len(shown)))
    diagnosis = detector.diagnose(source[rows]).assign(is_anomaly=ranking.flagged[rows].astype(int))
    highest = diagnosis[np.isin(rows, shown)].set_axis([place(row) for row in shown.tolist()])
    return {
        "kinds": highest["kind"].tolist(),
        "shares": chart(plots.view_shares, highest),
        "counts": chart(plots.outlier_kinds, diagnosis) if ranking.flagged.any() else None,
    }


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mvad_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "legible": legible,
        "column_title": column_title,
        "figure": figure_text,
        "thousands": "{:,}".format,
        "percent": lambda share: f"{100 * share:.3g}%",
    }
    script = (
        importlib.resources.files(__package__).joinpath("templates/review.js").read_text("utf-8")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals |= {"script": Markup(script), "script_hash": digest}
    return environment.get_template("report.html")
