"""What a user can say about a file that its contents leave open."""

from collections.abc import Sequence
from typing import NamedTuple

from mvad_jax.data.table import Spelling


class FileOptions(NamedTuple):
    """Lines count from 1. None leaves a choice to the file's contents."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    header_line: int | None = None
    """The line of the column names, or 0 if there is none."""
    skip_lines: Sequence[int] = ()
    keep_lines: Sequence[int] = ()
    """Lines that are data although they look like units or totals."""
    sheet: str | None = None
    """A workbook's sheet, or the key of a JSON file's records."""
    decimal_comma: bool | None = None
    day_first: bool | None = None

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.decimal_comma, self.day_first)
