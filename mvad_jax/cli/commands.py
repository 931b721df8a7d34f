"""What each command does."""

import contextlib
import dataclasses
import functools
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import mvad_jax
from mvad_jax.cli.arguments import FINDINGS_STATUS
from mvad_jax.cli.evaluating import evaluation_lines
from mvad_jax.cli.fitting import file_shape, fit_detector
from mvad_jax.cli.inputs import Input, read_for_model, read_input, repeated_table
from mvad_jax.cli.outputs import check_model_output, check_page_output, check_ranking_outputs
from mvad_jax.cli.reviewing import review_lines
from mvad_jax.cli.summary import label_lines, model_lines, ranking_lines
from mvad_jax.cli.terminal import printable
from mvad_jax.data.encoders.photographs import PhotoEncoder
from mvad_jax.data.files.output import write_blocks
from mvad_jax.data.frames import as_table, with_names
from mvad_jax.data.notices import naming
from mvad_jax.data.streams.stream import Stream
from mvad_jax.data.table import Name, Table
from mvad_jax.detectors.base import Detector, load
from mvad_jax.fitting.checking import Checked
from mvad_jax.report.privacy import is_among, private_columns
from mvad_jax.report.ranking import Ranking, condition_of, rank, ranked_blocks

_DEMO_MALIGNANT = 20


def demo(options: Namespace) -> None:
    """Hide a few malignant tumours among the benign ones, and look for them without labels."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.metrics import roc_auc_score

    check_page_output(options.report)
    data = load_breast_cancer(as_frame=True)
    benign = data.target.to_numpy() == 1
    hidden = np.random.default_rng(0).choice(np.flatnonzero(~benign), _DEMO_MALIGNANT, False)
    rows = np.union1d(np.flatnonzero(benign), hidden)
    table = with_names(as_table(data.data.iloc[rows]))
    detector = mvad_jax.AutoDetector().fit(table)
    source, scores = detector.encoder_.read(table), detector.decision_scores_

    def place(row: int) -> str:
        return f"row {row} ({'benign' if benign[rows[row]] else 'malignant'})"

    ranking = rank(detector, source, scores, options.top)
    _write_page(options, detector, Input("Breast tumours", table, table), source, ranking)
    _print(
        [
            "Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian:",
            f"{benign.sum()} benign tumours and {len(hidden)} malignant, fitted without the labels",
            *ranking_lines(detector, source, ranking, place, options.top),
            "",
            f"AUROC against the labels: {roc_auc_score(~benign[rows], scores):.3f}",
        ]
    )


def detect(options: Namespace) -> None:
    """Fit on a file, and rank its rows."""
    check_ranking_outputs(options, *options.files)
    given = _read(options, file_shape(options))
    detector, source = fit_detector(options, given)
    _report(options, detector, given, source, detector.decision_scores_)


def fit(options: Namespace) -> None:
    """Fit on a file, and save the model."""
    check_model_output(options.output, *options.files)
    given = _read(options, file_shape(options))
    if isinstance(given.data, Stream):
        given = dataclasses.replace(given, data=given.data.unscored())
    detector, source = fit_detector(options, given)
    detector.save(options.output)
    lines = [*model_lines(detector), *label_lines(detector, source)]
    _print([f"Read {given}", *lines, f"Saved {options.output}"])


def score(options: Namespace) -> int:
    """Rank a file's rows with a saved model, and check them as a batch."""
    check_ranking_outputs(options, *options.files, options.model)
    detector = load(options.model)
    _move_threshold(options, detector)
    given = _with_maps_checked(options, read_for_model(options, detector))
    with naming(given.name):
        source = detector.open(given.data).source
        checked = detector.checked(source, condition=_condition(options, given))
    _report(options, detector, given, source, checked.scores, checked)
    return FINDINGS_STATUS if options.fail_on_findings and checked.findings else 0


def review(options: Namespace) -> None:
    """Teach a saved model from verdicts, and say which rows to look at next."""
    _print(review_lines(options))


def evaluate(options: Namespace) -> None:
    """Compare detectors against known answers."""
    _print(evaluation_lines(options))


def _move_threshold(options: Namespace, detector: Detector) -> None:
    share, rate, score = options.contamination, options.false_alarm_rate, options.threshold
    if (share == 0 or rate is not None) and detector.fitted_.calibration is None:
        raise ValueError(
            f"a false-alarm rate needs a model fitted with --contamination 0, and {options.model} "
            "was not; give --threshold, or a share as --contamination"
        )
    if (share, rate, score) != (None, None, None):
        detector.set_threshold(share, false_alarm_rate=rate, score=score)


def _read(options: Namespace, *model: Any) -> Input:
    return _with_maps_checked(options, read_input(options, *model))


def _with_maps_checked(options: Namespace, given: Input) -> Input:
    if getattr(options, "maps", None) and not given.holds_images:
        raise ValueError(f"--maps needs images, but {given.name} is a table")
    return given


def _condition(options: Namespace, given: Input) -> Any:
    return None if options.condition is None else given.column(options.condition)


def _report(
    options: Namespace,
    detector: Detector,
    given: Input,
    source: Any,
    scores: np.ndarray,
    checked: Checked | None = None,
) -> None:
    condition = _condition(options, given)
    ranking = rank(detector, source, scores, options.top, condition, every=bool(options.output))
    lines = [f"Read {given}", *model_lines(detector), *label_lines(detector, source)]
    lines += ranking_lines(detector, source, ranking, given.place, options.top, checked)
    if options.output:
        write_blocks(options.output, _scored(detector, given, ranking))
    _write_page(options, detector, given, source, ranking, checked)
    if options.maps:
        _write_maps(options.maps, detector, source, ranking, options.top)
    if written := [str(path) for path in (options.output, options.report, options.maps) if path]:
        lines += ["", f"Wrote {', '.join(written)}"]
    with contextlib.redirect_stdout(sys.stderr if options.output == Path("-") else sys.stdout):
        _print(lines)


def _scored(detector: Detector, given: Input, ranking: Ranking) -> Iterator[Table]:
    if not isinstance(given.data, Stream):
        yield ranking.beside(given.table)
        return
    done = 0
    with naming(given.name):
        for block, part in ranked_blocks(detector, given.data, ranking):
            yield part.beside(repeated_table(block, done))
            done += len(block)


def _write_page(
    options: Namespace,
    detector: Detector,
    given: Input,
    source: Any,
    ranking: Ranking,
    checked: Checked | None = None,
) -> None:
    if options.report:
        from mvad_jax.report.page import write_page

        private = _private(options, detector)
        place = functools.partial(given.place, private=private)
        if checked is None:  # The training rows are no batch, but may hold duplicates.
            checked = detector.checked(source, scores=ranking.scores, condition=ranking.condition)
            checked = checked._replace(findings=[])
        shown = detector, source, ranking, given.table, place, checked
        write_page(options.report, *shown, title=given.name, least=options.top, private=private)


def _private(options: Namespace, detector: Detector) -> list[Name]:
    """The detector also ignores the label and the condition, which are there to be seen."""
    given = vars(options)
    known = [given[role] for role in ("label", "condition") if given.get(role) is not None]
    unknown = [name for name in private_columns(detector) if not is_among(name, known)]
    return [*unknown, *given.get("ignore", ())]


def _write_maps(folder: Path, detector: Detector, images: Any, ranking: Ranking, top: int) -> None:
    from mvad_jax.data.files.images import write_residual_map

    if detector.encoder_.file_shape is None:
        raise ValueError(f"{type(detector).__name__} makes no residual maps")
    rows = ranking.top(top)
    if isinstance(detector.encoder_, PhotoEncoder):
        from mvad_jax.report.heat_maps import write_heat_maps

        write_heat_maps(folder, detector, images, rows, ranking.scores[rows])
        return
    maps = detector.residual_map(images[rows], condition=condition_of(rows, ranking.condition))
    folder.mkdir(parents=True, exist_ok=True)
    for row, image, residual in zip(rows, detector.encode(images[rows]), maps, strict=True):
        write_residual_map(folder / f"residual_{row}.png", image, residual)


def _print(lines: Iterable[str]) -> None:
    print(*map(printable, lines), sep="\n", flush=True)
