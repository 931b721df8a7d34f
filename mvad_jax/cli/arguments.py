"""The command line's grammar."""

import argparse
import ast
import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import mvad_jax
from mvad_jax.cli.terminal import printable

METHODS = {name.lower().removesuffix("detector"): name for name in mvad_jax.DETECTOR_MODULES}
FINDINGS_STATUS = 3


def _method(text: str) -> str:
    return text.lower().removesuffix("detector")


_METHOD: dict[str, Any] = {
    "type": _method,
    "choices": METHODS,
    "metavar": "NAME",
    "help": ", ".join(METHODS),
}
_ANOMALY_VALUE: dict[str, Any] = {
    "action": "append",
    "metavar": "TEXT",
    "help": "the label that marks an anomaly, such as fraud; any other is then normal",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"mvad: error: {printable(message)} (see {self.prog} --help)\n")


def build_parser() -> argparse.ArgumentParser:
    """The parser of all the commands."""
    parser = _Parser(prog="mvad", description="Find the odd rows of a table, and say why.")
    parser.add_argument("--version", action="version", version=mvad_jax.__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    demo = command("demo", "rank tumours in data that scikit-learn ships")
    detect = command("detect", "fit on a file, and rank its rows")
    fit = command("fit", "fit on a file, and save the model")
    score = command("score", "rank a file's rows with a saved model")
    review = command("review", "teach a saved model from verdicts, and list rows to review next")
    evaluate = command("evaluate", "compare detectors against a column of known answers")

    for saved in (score, review):
        saved.add_argument("model", type=Path, metavar="MODEL", help="a file written by mvad fit")
    fit.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL")
    for ranking in (detect, score):
        ranking.add_argument(
            "-o",
            "--output",
            type=Path,
            metavar="SCORES",
            help="write the rows with their scores: .csv, .tsv, .parquet, or - for standard output",
        )
        ranking.add_argument(
            "--maps", type=Path, metavar="FOLDER", help="write heat maps of the top images"
        )
    for ranking in (demo, detect, score):
        ranking.add_argument("--report", type=Path, metavar="PAGE", help="write an HTML report")
        ranking.add_argument("--top", type=_count, default=10, metavar="N", help="rows to print")
    _add_batch_options(score)
    _add_review_options(review)
    _add_evaluation_options(evaluate)
    for training in (detect, fit):
        _add_training_options(training)
    for reading in (detect, fit, score, review, evaluate):
        _add_file_options(reading)
    return parser


def _add_batch_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-on-findings",
        action="store_true",
        help=f"exit with status {FINDINGS_STATUS} if the batch differs from the training rows",
    )
    moving = parser.add_argument_group("another threshold, for this run only")
    add = moving.add_mutually_exclusive_group().add_argument
    add("--threshold", type=float, metavar="SCORE", help="flag the rows that score higher")
    add("--contamination", type=_literal, metavar="SHARE", help="of the training rows, or auto")
    add("--false-alarm-rate", type=float, metavar="RATE", help="for a model fitted on clean rows")


def _add_review_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--verdict", default="verdict", metavar="COLUMN", help="true, false or empty in each row")
    add("--anomaly-value", **_ANOMALY_VALUE)
    add(
        "--data",
        nargs="+",
        metavar="FILE",
        help="the file that was scored, if FILE is a report's download or holds only some rows",
    )
    add("--top", type=_count, default=20, metavar="N", help="rows to review next")
    add("--queue", type=Path, metavar="TABLE", help="write them, with a column for verdicts")
    add("-o", "--output", type=Path, metavar="MODEL", help="default: the model is replaced")


def _add_evaluation_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--truth", required=True, metavar="COLUMN", help="1 anomaly, 0 normal, empty unknown")
    add("--anomaly-value", **_ANOMALY_VALUE)
    add("-k", type=_count, metavar="N", help="for precision at k; default: the anomalies' number")
    add("--train", nargs="+", metavar="FILE", help="fit on these rows, such as clean ones")
    add("-o", "--output", type=Path, metavar="RESULTS", help="write the figures as .csv")
    add("--curves", type=Path, metavar="PICTURE", help="draw ROC and precision curves as .png")
    add = parser.add_argument_group("the models, besides auto and IsolationForest").add_argument
    add("--method", action="append", default=[], **_METHOD)
    add("--model", type=Path, action="append", default=[], help="a saved one, as it stands")
    _add_model_options(add)
    parser.set_defaults(label=None, checkpoint=None)


def _add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("--method", default="auto", **_METHOD)
    add("--checkpoint", metavar="FOLDER", help="save a long fit's progress, and resume from it")
    add("--label", metavar="COLUMN", help="learn from 1 anomaly, 0 normal, empty unlabelled")
    add("--anomaly-value", **_ANOMALY_VALUE)
    _add_model_options(add)


def _add_model_options(add: Callable[..., Any]) -> None:
    add("--published", action="store_true", help="the method as its paper has it")
    add("--seed", type=_count, default=0, metavar="N")
    add(
        "--contamination",
        type=_literal,
        default="auto",
        metavar="SHARE",
        help="auto (the default), the share of rows to flag, or 0 if the rows are clean",
    )
    add("--false-alarm-rate", type=float, metavar="RATE", help="implies --contamination 0")
    add("--ignore", action="append", default=[], metavar="COLUMN", help="leave a column out")
    add(
        "--type",
        type=_pair,
        action="append",
        default=[],
        metavar="COLUMN=TYPE",
        help="read a column as a number, category or date",
    )
    add(
        "--view",
        type=_view,
        action="append",
        default=[],
        metavar="NAME=COLUMN,COLUMN",
        help="one view of the table; give two or more",
    )
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="SETTING=VALUE",
        help="any other setting of the method, such as epochs=20 or hidden=64,32",
    )


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="CSV, TSV, JSON (also gzipped), Parquet, xlsx, .npy, .npz, .mat, a folder of "
        "images or of such tables, tfds:NAME, or - for standard input; with --key, one table "
        "for each view",
    )
    add = parser.add_argument_group("reading the file").add_argument
    add("--key", metavar="COLUMN", help="the column that joins several files")
    add("--allow-missing-views", action="store_true", help="a file may lack some keys")
    add("--condition", metavar="COLUMN", help="each row's known class, such as a machine type")
    add(
        "--memory",
        type=_gigabytes,
        metavar="GB",
        help="a file that takes more is sampled and read in blocks; default: 1.28",
    )
    add("--encoding", default="utf-8", metavar="NAME", help="default: utf-8")
    add("--delimiter", type=_delimiter, metavar="CHARACTER")
    add("--header-line", type=_count, metavar="N", help="the line of the column names; 0 for none")
    lines: dict[str, Any] = {"type": _count, "action": "append", "default": [], "metavar": "N"}
    add("--skip-line", dest="skip_lines", help="leave a line out", **lines)
    add("--keep-line", dest="keep_lines", help="a line is data, not units or totals", **lines)
    add("--sheet", metavar="NAME", help="a workbook's sheet, or the key of JSON records")
    for flag, setting, value, meaning in (
        ("--decimal-comma", "decimal_comma", True, "1,234 is a little over one"),
        ("--decimal-point", "decimal_comma", False, "1,234 is over a thousand"),
        ("--day-first", "day_first", True, "01/02/2024 is in February"),
        ("--month-first", "day_first", False, "01/02/2024 is in January"),
    ):
        add(flag, dest=setting, action="store_const", const=value, help=meaning)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def _gigabytes(text: str) -> float:
    size = _literal(text.upper().removesuffix("GB"))
    if not (isinstance(size, int | float) and 1e-9 <= size < 1e9):
        raise argparse.ArgumentTypeError(f"expected a number of gigabytes, not {text!r}")
    return size * 1e9


def _delimiter(text: str) -> str:
    character = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise argparse.ArgumentTypeError(
            f"expected one ASCII character, 'tab' or 'space', not {text!r}"
        )
    return character


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value


def _view(text: str) -> tuple[str, list[str]]:
    name, columns = _pair(text)
    return name, next(csv.reader([columns], skipinitialspace=True), [])


def _setting(text: str) -> tuple[str, Any]:
    name, value = _pair(text)
    return name.replace("-", "_"), _literal(value)


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
