"""The day, the week and the year, and which of them a column of dates goes round."""

import numpy as np

DAY = 86_400
PERIODS = {"day": DAY, "week": 7 * DAY, "year": 365.2425 * DAY}


def covered_cycles(moments: np.ndarray) -> list[str]:
    """The cycles that these moments go all the way round, and within which they vary."""
    moments = moments[~np.isnan(moments)]
    if not moments.size:
        return []
    span, days = np.ptp(moments), np.unique(moments // DAY)
    clock_only = bool((days == 0).all())
    covered = {
        "day": np.ptp(moments % DAY) > 0 and (span >= DAY or clock_only),
        # Monthly dates fall on any weekday, by no one's choice.
        "week": span >= 14 * DAY and np.diff(days).min() <= 7,
        "year": span >= 330 * DAY,
    }
    return [cycle for cycle, holds in covered.items() if holds]
