"""What the runner gives a study: where its data is, and how to write its results."""

import dataclasses
import importlib.metadata
import json
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

_PACKAGES = ("mvad_jax", "jax", "flax", "optax", "numpy", "scikit-learn")


@dataclasses.dataclass(frozen=True)
class Study:
    name: str
    data: Path
    out: Path
    quick: bool
    """Use generated data and short fits; `data` need not exist."""

    @property
    def seeds(self) -> range:
        return range(1 if self.quick else 3)

    def table(self, part: str, table: pd.DataFrame) -> None:
        """Print a table and save it, with the versions that made it."""
        print(f"\n{self.name}: {part}\n{table.round(4).to_string()}", flush=True)
        table.to_csv(self._path(f"{part}.csv"))
        versions = {package: importlib.metadata.version(package) for package in _PACKAGES}
        self._path("versions.json").write_text(json.dumps(versions, indent=2))

    def figure(self, part: str, figure: Figure) -> None:
        figure.savefig(self._path(f"{part}.png"), dpi=120, bbox_inches="tight")

    def _path(self, file: str) -> Path:
        (self.out / self.name).mkdir(parents=True, exist_ok=True)
        return self.out / self.name / file
