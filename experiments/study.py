"""What the runner gives a study: where its data is, and how to write its results."""

import dataclasses
import importlib.metadata
import json
import platform
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

_PACKAGES = ("mvad_jax", "jax", "flax", "optax", "numpy", "scikit-learn")


class Summary(NamedTuple):
    """Means over the seeds, and the standard deviation from seed to seed."""

    mean: pd.DataFrame
    sd: pd.DataFrame

    def part(self, key: Any) -> "Summary":
        """The rows under one value of the outermost key."""
        return Summary(self.mean.xs(key), self.sd.xs(key))


def summarise(
    runs: pd.DataFrame,
    rows: str | Sequence[str],
    measures: str | Sequence[str] = "AUROC",
    columns: str | None = None,
) -> Summary:
    """Whatever neither `rows` nor `columns` names is averaged within each seed first."""
    keys = [*([rows] if isinstance(rows, str) else rows), *([columns] if columns else [])]
    seeds = runs.groupby([*keys, "seed"], sort=False)[measures].mean().groupby(keys, sort=False)
    tables = seeds.mean(), seeds.std()
    if not columns:
        return Summary(*map(pd.DataFrame, tables))
    order = {
        "index": tables[0].index.droplevel(columns).unique(),
        "columns": runs[columns].unique(),
    }
    return Summary(*(table.unstack(columns).reindex(**order) for table in tables))


@dataclasses.dataclass(frozen=True)
class Study:
    name: str
    data: Path
    out: Path
    quick: bool
    """Use generated data and short fits; `data` need not exist."""
    seed_count: int

    @property
    def seeds(self) -> range:
        return range(self.seed_count)

    def files(self, pattern: str) -> list[Path]:
        """The data files that match. A study must not average over nothing and say nothing."""
        if not (paths := sorted(self.data.glob(pattern))):
            raise SystemExit(f"{self.name} needs {self.data / pattern}; see docs/results/index.md")
        return paths

    def file(self, name: str) -> Path:
        return self.files(name)[0]

    def runs(self, records: Iterable[Mapping[str, Any]], part: str = "runs") -> pd.DataFrame:
        """Collect and save one record for each fit, so that any other summary can be made."""
        runs = pd.DataFrame(records)
        runs.to_csv(self._path(f"{part}.csv"), index=False)
        return runs

    def table(self, part: str, table: pd.DataFrame | Summary) -> None:
        """Print a table and save it, with the versions that made it."""
        if isinstance(table, Summary):
            spread = table.sd.map(lambda sd: "" if pd.isna(sd) else f" ± {sd:.3f}")
            shown = table.mean.map(lambda mean: "" if pd.isna(mean) else f"{mean:.4f}") + spread
            table = table.mean.join(table.sd.add_suffix(" sd"))
        else:
            shown = table.round(4)
        print(f"\n{self.name}: {part}\n{shown.to_string()}", flush=True)
        table.to_csv(self._path(f"{part}.csv"))
        versions = {package: importlib.metadata.version(package) for package in _PACKAGES}
        versions["python"] = platform.python_version()
        self._path("versions.json").write_text(json.dumps(versions, indent=2))

    def figure(self, part: str, figure: Figure) -> None:
        figure.savefig(self._path(f"{part}.png"), dpi=120, bbox_inches="tight")

    def _path(self, file: str) -> Path:
        (self.out / self.name).mkdir(parents=True, exist_ok=True)
        return self.out / self.name / file
