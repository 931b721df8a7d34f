"""How odd something is that a column seldom holds: a gap, a word, a sign or a new category.

Oddness is in nats, like a log likelihood ratio, and 0 for anything ordinary.
"""

from typing import Any

import numpy as np

SUSPECT = 3.0
"""A cell this odd is not learnt from, and says nothing about the rest of its row."""
PLAINLY_ODD = 12.0

_ALONE = 11.0
_LONG_TABLE = 5000


def scarcity(count: Any, rows: Any, ordinary_share: float = 0.02) -> Any:
    """The oddness of what so many of the rows hold. What none holds is as odd as what one does.

    >>> [round(float(scarcity(count, 1000)), 1) for count in (0, 1, 5, 21)]
    [11.0, 11.0, 6.3, 0.0]
    """
    count = np.maximum(count, 1)
    # What happens again and again is a habit of the data, and takes longer to become one in more.
    by_count = _ALONE - 2 * np.log(count / np.sqrt(np.maximum(rows / _LONG_TABLE, 1))).clip(0)
    return np.minimum(by_count, by_share(count, rows, ordinary_share)).clip(0)


def by_share(count: Any, rows: Any, ordinary_share: float) -> Any:
    """The same by the share alone. It is 0 from the ordinary share on."""
    others = np.maximum(count, 1) - 0.9  # A cell cannot vouch for itself.
    return (4 * np.log(ordinary_share * np.maximum(rows, 1) / others)).clip(0)
