"""The history, importances and Pareto front of a search."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from ablation.report.colours import FAINT, INK, PALETTE, QUIET
from ablation.report.plots.canvas import TALLEST, legend, name_rows, panels

STATES = {
    "pruned": ("|", QUIET),
    "rejected": ("_", PALETTE[1]),
    "failed": ("x", INK),
    "running": (".", PALETTE[2]),
}


def draw_history(figure: Figure, scores: Mapping[int, float], others: Mapping[int, str], label: str, sign: int) -> None:
    """`others` holds the state of each trial without a score; those are marked along the foot."""
    axes = figure.subplots()
    numbers = sorted(scores)
    values = np.array([scores[number] for number in numbers])
    key = {
        "complete": axes.plot(numbers, values, "o", color=PALETTE[0], markersize=3.5)[0],
        "best so far": axes.step(numbers, sign * np.maximum.accumulate(sign * values), where="post", color=INK)[0],
    }
    for state, (marker, colour) in STATES.items():
        if marked := [number for number in others if others[number] == state]:
            foot = axes.get_xaxis_transform()
            key[state] = axes.plot(marked, [0.03] * len(marked), marker, color=colour, transform=foot)[0]
    axes.set(xlabel="Trial", ylabel=f"Validation {label}", ymargin=0.15)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    legend(figure, list(key.values()), list(key))


def draw_importance(figure: Figure, importance: Mapping[str, float]) -> None:
    settings = sorted(importance, key=lambda setting: -importance[setting])
    figure.set_figheight(min(TALLEST, 0.55 + 0.22 * len(settings)))
    axes = figure.subplots()
    bars = axes.barh(range(len(settings)), [importance[setting] for setting in settings], 0.6, color=PALETTE[0])
    axes.bar_label(bars, fmt="{:.2f}", padding=3)
    name_rows(axes, settings)
    axes.set(xlabel="Importance", xmargin=0.08)


def draw_pareto(
    figure: Figure, values: Mapping[int, Sequence[float]], front: Sequence[int], names: Sequence[str]
) -> None:
    """The first objective against each of the others."""
    figure.set_figheight(2.7)
    all_axes = panels(figure, len(names) - 1, len(names) - 1, sharey=True)
    for other, axes in enumerate(all_axes, 1):
        points = {number: (value[other], value[0]) for number, value in values.items()}
        axes.plot(*np.transpose(list(points.values())), "o", color=FAINT, markersize=3.5)
        if best := sorted(points[number] for number in front):
            # With more objectives this is a projection, in which a line would join unrelated points.
            axes.plot(*np.transpose(best), "o-" if len(names) == 2 else "o", color=PALETTE[0], linewidth=0.7)
        for number in front:
            axes.annotate(str(number), points[number], (-3, 3), textcoords="offset points", ha="right", fontsize=7.5)
        if max(x for x, _ in points.values()) >= 1e4:
            axes.xaxis.set_major_formatter(EngFormatter(sep=" "))
        axes.set(xlabel=names[other], xmargin=0.06, ymargin=0.1)
        axes.grid(axis="y")
    all_axes[0].set_ylabel(names[0])
