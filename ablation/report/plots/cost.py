"""The primary score against each kind of cost."""

from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ablation.analysis.summaries import Summary
from ablation.report.cells import MAGNITUDES
from ablation.report.colours import Look
from ablation.report.plots.canvas import legend, panels

COUNTS = (*MAGNITUDES, (1, ""))
UNITS = {
    "Parameters": COUNTS,
    "MACs per clip": COUNTS,
    "Training time": ((3600, "h"), (60, "min"), (1, "s")),
}


def draw_cost(
    figure: Figure,
    costs: Mapping[str, Mapping[str, float]],
    summaries: Mapping[str, Summary],
    metric: str,
    look: Mapping[str, Look],
) -> None:
    """`costs` maps a key of `UNITS` to the cost of each variant."""
    figure.set_figheight(2.2 if len(summaries) <= 12 else 3)
    all_axes = panels(figure, len(costs), len(costs), sharey=True)
    for axes, (kind, cost) in zip(all_axes, costs.items(), strict=True):
        size, unit = next((each for each in UNITS[kind] if max(cost.values()) >= 2 * each[0]), UNITS[kind][-1])
        for name, amount in cost.items():
            summary, x = summaries[name], amount / size
            if summary.low is not None and summary.high is not None:
                axes.plot([x, x], [summary.low, summary.high], color=look[name].colour, linewidth=0.8, zorder=1)
            axes.add_line(_point(look[name], [x], [summary.mean or 0.0]))
        axes.set_xlabel(f"{kind} ({unit})" if unit else kind)
        axes.margins(0.08)
        axes.grid(axis="y")
    all_axes[0].set_ylabel(metric)
    legend(figure, [_point(look[name], [], []) for name in summaries], list(summaries))


def _point(look: Look, x: list[float], y: list[float]) -> Line2D:
    return Line2D(x, y, color=look.colour, marker=look.marker, linestyle="none", ms=5.5, mec="white", mew=0.4)
