"""The effect of each setting of a grid."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from matplotlib.figure import Figure

from ablation.analysis.evidence import Row
from ablation.report.colours import INK, Look
from ablation.report.plots.canvas import labels, panels


def draw_grid(
    figure: Figure, rows: Sequence[Row], scores: Mapping[str, float], y_label: str, look: Mapping[str, Look]
) -> None:
    settings = list(dict.fromkeys(setting for row in rows for setting in row.axes))
    columns = min(len(settings), 3)
    figure.set_figheight(2.1 * -(-len(settings) // columns))
    for place, axes in enumerate(panels(figure, len(settings), columns, sharey=True)):
        setting = settings[place]
        values = list(dict.fromkeys(row.axes[setting] for row in rows if setting in row.axes))
        groups = [[row.name for row in rows if row.axes.get(setting) == value] for value in values]
        for x, names in enumerate(groups):
            for index, name in enumerate(names):
                nudge = 0.4 * ((index + 0.5) / len(names) - 0.5)
                axes.plot(x + nudge, scores[name], look[name].marker, color=look[name].colour, markersize=3.5)
        axes.plot([fmean(scores[name] for name in names) for names in groups], "_-", color=INK, markersize=12)
        shown = labels(values, 22)
        crowded = len(shown) * (max(map(len, shown)) + 2) * columns > 110
        axes.set_xticks(range(len(values)), shown, rotation=40 if crowded else 0, ha="right" if crowded else "center")
        axes.set(xlabel=labels([setting], 120 // columns)[0], xlim=(-0.5, len(values) - 0.5))
        axes.set_ylabel("" if place % columns else y_label)
        axes.grid(axis="y")
