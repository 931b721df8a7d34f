def fit_on_halves(detector, data):
    """The table's two halves as views. A single column has to serve as both."""
    columns = list(getattr(data, "columns", range(data.shape[1])))
    middle = len(columns) // 2
    views = {"left": columns[:middle] or columns, "right": columns[middle:]}
    return detector.set_params(views=views).fit(data)


def cases(Case):
    return [Case(name, {"epochs": 20}, fit_on_halves) for name in ("CGAE", "MultiVAE")]
