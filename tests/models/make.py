"""Add a model file for each detector that has none in the current format. None is replaced."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from mvad_jax.detectors.model_file import FORMAT_VERSION
from tests import samples
from tests.detectors.cases import CASES

HERE = Path(__file__).parent
SMALL = {"hidden": (8, 4), "epochs": 3}


def new_rows(kind):
    """Rows to score that depend on no random generator."""
    if kind == "images":
        return (np.arange(4 * 64).reshape(4, 8, 8) * 37 % 251).astype(np.uint8)
    return pd.DataFrame(
        {
            "items": [1, 8, None, 3],
            "city": ["Oslo", "Quito", "Pune", None],
            "price": [9.0, 20.0, 40.0, 1e9],
            "gift": [True, False, False, True],
            "placed": ["2024-01-01 05:00", "2031-06-07 23:10", None, "2024-02-29 12:00"],
        }
    )


def main():
    warnings.simplefilter("ignore")
    folder = HERE / f"format_{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    training = {
        "table": samples.orders(80)[new_rows("table").columns],
        "images": samples.stripes(80)[0],
    }
    for case in CASES:
        settings = {
            name: value for name, value in SMALL.items() if name in case.build().get_params()
        }
        for kind in ["table", *({"images"} & set(case.kinds))]:
            if not (path := folder / f"{case.name}.{kind}.mvad").exists():
                detector = case.fit(training[kind], **settings)
                detector.save(path)
                scores = detector.decision_function(new_rows(kind)).tolist()
                path.with_suffix(".json").write_text(json.dumps(scores) + "\n")


if __name__ == "__main__":
    main()
