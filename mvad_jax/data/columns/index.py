"""The columns in which a frame's index was saved. The frame itself does not offer it as one."""

import re

from mvad_jax.data.columns import text
from mvad_jax.data.table import Name, Table

R_ROW_NAMES = "row name"
_INDEX = re.compile(rf"(.*\.)?(__index_level_\d+__|__null_dask_index__|{R_ROW_NAMES})")
_NO_NAME = ("", "column 1", "Unnamed: 0")


def index_columns(table: Table) -> list[Name]:
    """Those that the file or their names mark, and a first one of whole numbers without a name."""
    found = [n for n in table.names if n in table.index or _INDEX.fullmatch(str(n))]
    first, second = [*table.names, None, None][:2]
    unnamed = first in _NO_NAME and second not in (None, "column 2") and len(table)
    if unnamed and text.matches(text.as_text(table.columns[0][:100]), r"\s*\d+\s*").all():
        found.append(table.names[0])
    return found
