"""Draw rules: support against confidence, coloured by lift."""

from pathlib import Path

import numpy as np
import polars as pl

from stream_app.errors import CooccurError

PLOT_FORMATS = (".png", ".svg", ".pdf")
_MOST_SHAPES = 5000  # More points are drawn as pixels, which keeps an SVG or PDF small enough to open.
_WIDE = 20  # An axis whose values span this factor is logarithmic.


def check_plot(path: Path) -> None:
    if path.suffix.lower() not in PLOT_FORMATS:
        raise CooccurError(f"--plot takes a file ending in {', '.join(PLOT_FORMATS)}; got {path.name!r}")
    if not path.parent.is_dir():
        raise CooccurError(f"cannot write {path}: {path.parent} is not a directory")


def plot_rules(rules: pl.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter

    # The highest lifts are drawn last, on top.
    support, confidence, lift = rules.select("support", "confidence", "lift").unique().sort("lift").to_numpy().T
    figure = Figure(figsize=(8, 5.5), dpi=150, layout="constrained")
    axes = figure.add_subplot(xlabel="support", ylabel="confidence")
    axes.set_title(f"{len(rules):,} rule{'' if len(rules) == 1 else 's'}", loc="left")
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
    if len(rules):
        plain = FuncFormatter(lambda value, _: np.format_float_positional(value, 4, fractional=False, trim="-"))
        points = axes.scatter(
            support,
            confidence,
            s=np.clip(400 / len(lift) ** 0.5, 3, 50),
            c=lift,
            cmap="viridis",
            norm="log" if lift.max() > _WIDE * lift.min() else "linear",
            linewidths=0,
            rasterized=len(lift) > _MOST_SHAPES,
        )
        figure.colorbar(points, label="lift", format=plain)
        axes.set_xscale("log" if support.max() > _WIDE * support.min() else "linear")
        axes.xaxis.set_major_formatter(plain)
    figure.savefig(path)
