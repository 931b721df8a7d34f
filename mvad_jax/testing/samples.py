"""Small generated data with known anomalies."""

import numpy as np
import pandas as pd

COLUMNS = list("abcdefgh")


def plane(rows: int = 400, anomalies: int = 0, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Rows near a plane in eight columns. Anomalies come last: off the plane, but near the mean."""
    rng = np.random.default_rng(seed)
    angles = np.array([0, 3, 6, 1, 4, 7, 2, 5]) * np.pi / 8
    x = rng.normal(size=(rows, 2)) @ [np.cos(angles), np.sin(angles)]
    x += 0.05 * rng.normal(size=x.shape)
    truth = np.arange(rows) >= rows - anomalies
    x[truth] = 0.7 * rng.normal(size=(anomalies, len(angles)))
    return x, truth.astype(int)


def frame(rows: int = 400, anomalies: int = 0, seed: int = 0) -> pd.DataFrame:
    return pd.DataFrame(plane(rows, anomalies, seed)[0], columns=COLUMNS)


def orders(rows: int = 400, first: int = 0) -> pd.DataFrame:
    """A table with every kind of column, as it would grow day by day."""
    rng = np.random.default_rng(first)
    serial = np.arange(first, first + rows)
    items = rng.integers(1, 9, rows)
    return pd.DataFrame(
        {
            "line": serial,
            "reference": [f"X{number:05x}Q" for number in serial],
            "items": items,
            "city": rng.choice(["Oslo", "Lima", "Pune"], rows),
            "remark": [f"left at door {number} of the block" for number in serial],
            "price": items * 9.5 + rng.normal(size=rows),
            "gift": rng.random(rows) < 0.3,
            "placed": pd.Timestamp("2024-01-01") + pd.to_timedelta(serial * 5, "h"),
        }
    )


def stripes(rows: int = 200, anomalies: int = 0, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """8 by 8 images of one bright row on a gradient. Anomalies, last, have a bright column."""
    rng = np.random.default_rng(seed)
    images = rng.integers(0, 30, (rows, 8, 8)) + 6 * np.arange(8)[:, None]
    truth = np.arange(rows) >= rows - anomalies
    for image, odd, place in zip(images, truth, rng.integers(0, 8, rows), strict=True):
        (image.T if odd else image)[place] = 230
    return images.astype(np.uint8), truth.astype(int)
