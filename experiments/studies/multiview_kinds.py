"""Each kind of outlier, against kNN on the joined views: two text sets and seven split tables."""

import pandas as pd
from matplotlib.figure import Figure

from experiments.study import Study
from experiments.views import EVEN_MIX, KINDS, UCI_TABLES, load, task_for, with_gaps

SETS = ("webkb_203", "bbcsport", *UCI_TABLES)
# Some of these sets hold only a handful of outliers of a kind.
REPEATS = 6


def run(study: Study) -> None:
    records = []
    for name in ["wine"] if study.quick else SETS:
        data = load(study, name)
        for method in ("CGAE", "MultiVAE"):
            for seed in range(1 if study.quick else REPEATS):
                task = task_for(method, data, EVEN_MIX, seed)
                record = task.aurocs(task.scores(method))
                record |= {f"kNN {k}": v for k, v in task.aurocs(task.knn_scores()).items()}
                record["with gaps"] = task.aurocs(with_gaps(task, 0.3).scores(method))["all"]
                records.append({"method": method, "set": name} | record)
    results = pd.DataFrame(records).groupby(["method", "set"], sort=False).mean()
    columns = [f"{who}{kind}" for kind in ("all", *KINDS) for who in ("", "kNN ")]

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    panels = figure.subplots(1, len(KINDS))
    for method in ("CGAE", "MultiVAE"):
        table = results.loc[method, [*columns, "with gaps"]]
        for axes, kind in zip(panels, KINDS, strict=True):
            axes.scatter(table[f"kNN {kind}"], table[kind], s=20, label=method)
        table.loc["mean of the tables"] = table[table.index.isin(UCI_TABLES)].mean()
        study.table(method.lower(), table)
    for axes, kind in zip(panels, KINDS, strict=True):
        axes.axline((1, 1), slope=1, color="0.8", zorder=0)
        axes.set(title=kind, xlabel="AUROC of kNN", ylabel="AUROC")
        axes.locator_params(nbins=5)
    panels[0].legend()
    study.figure("auroc_by_kind", figure)
