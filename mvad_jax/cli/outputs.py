"""Checks that fail before the work, not after it: an output can be written, and loses nothing."""

import os
from argparse import Namespace
from pathlib import Path

from mvad_jax.data.files.atomic import FileKind
from mvad_jax.data.files.folders import (
    TEXT_PART_SUFFIXES,
    ending,
    names_parquet,
    names_text_folder,
    parquet_parts,
    text_parts,
)
from mvad_jax.data.files.output import SCORES_FILE, check_table_name
from mvad_jax.fitting.model_file import MODEL_FILE


def check_ranking_outputs(options: Namespace, *inputs: str | Path) -> None:
    """The scores, the report and the maps of `detect` and `score`."""
    scores, page, maps = options.output, options.report, options.maps
    if scores not in (None, Path("-")):
        check_output(scores, SCORES_FILE, inputs)
        check_table_name(scores)
    check_page_output(page, *inputs)
    if scores and page and scores.resolve() == page.resolve():
        raise ValueError(f"{page} cannot be both the scores and the report")
    if maps and maps.exists() and not maps.is_dir():
        raise ValueError(f"{maps} is a file; --maps takes a folder")


def check_page_output(output: Path | None, *inputs: str | Path) -> None:
    if output is not None:
        from mvad_jax.report.page import PAGE_FILE  # It brings matplotlib.

        check_output(output, PAGE_FILE, inputs)


def check_model_output(output: Path, *inputs: str | Path) -> None:
    check_output(output, MODEL_FILE, inputs)


def check_output(output: Path, kind: FileKind, inputs: tuple[str | Path, ...]) -> None:
    """Any one file."""
    for path in inputs:
        if output.exists() and Path(path).exists() and output.samefile(path):
            raise ValueError(f"{output} is an input; choose another name for the output")
        if _would_be_a_part(output, Path(path)):
            raise ValueError(f"{output} would be read as a part of {path}; write it elsewhere")
    if output.is_dir() or output == Path("-"):
        raise ValueError(f"{output} cannot be written to; name a file")
    if not output.exists() and not os.access(output.parent, os.W_OK):
        raise ValueError(f"{output}: its folder does not exist or cannot be written to")
    kind.check_place(output)


def _would_be_a_part(output: Path, folder: Path) -> bool:
    texts = names_text_folder(folder)
    if not (texts or (folder.is_dir() and names_parquet(folder))):
        return False
    inside = output.parent.resolve().is_relative_to(folder.resolve())
    parts = text_parts(folder) if texts else parquet_parts(folder)
    joins = names_parquet(output) or (texts and ending(output.name) in TEXT_PART_SUFFIXES)
    return (output.exists() and any(map(output.samefile, parts))) or (inside and joins)
