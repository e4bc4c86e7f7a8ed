"""Class-wise scores as box plots, one panel per class."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ablation.report.colours import FAINT, Look
from ablation.report.plots.canvas import TALLEST, labels, name_rows, panels

Scores = Mapping[str, Sequence[float]]
"""Per variant, one score per run."""
HALF_BOX = 0.32


def columns_for(classes: int, names: Sequence[str]) -> int:
    most = 5 if max(map(len, names)) <= 20 else 4
    return -(-classes // -(-classes // most))


def strip_height(variants: int) -> float:
    return 0.55 + variants * (0.17 if variants <= 12 else 0.115)


def classes_per_figure(classes: int, names: Sequence[str]) -> int:
    """As many as a page holds, spread evenly over the pages."""
    columns = columns_for(classes, names)
    strips = -(-classes // columns)
    pages = -(-strips // max(1, int(TALLEST / strip_height(len(names)))))
    return columns * -(-strips // pages)


def draw_classes(
    figure: Figure, by_class: Mapping[str, Scores], columns: int, baseline: str, look: Mapping[str, Look]
) -> None:
    names = list(next(iter(by_class.values())))
    figure.set_figheight(min(TALLEST, -(-len(by_class) // columns) * strip_height(len(names))) + 0.15)
    # About as many characters as fit over a panel, beside the variants' names.
    width = (118 - max(map(len, labels(names))) * 5 // 6) // columns
    titles = [_two_lines(title, width) for title in labels(list(by_class), 2 * width - 2)]
    for place, (axes, scores) in enumerate(zip(panels(figure, len(by_class), columns), by_class.values(), strict=True)):
        if baseline in scores:
            axes.axvline(float(np.median(scores[baseline])), color=FAINT, linewidth=0.7, zorder=0)
        _boxes(axes, list(scores.values()), [look[name].colour for name in names])
        if place % columns == 0:
            name_rows(axes, names)
            axes.tick_params(axis="y", labelsize=8.5 if len(names) <= 12 else 7)
        else:
            axes.set_ylim(len(names) - 0.4, -0.6)
            axes.yaxis.set_visible(False)
        axes.spines["left"].set_visible(False)
        axes.set_title(titles[place], fontsize=8.5, linespacing=1)
        axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10], min_n_ticks=2))
        axes.tick_params(axis="x", labelsize=7.5)
    figure.supxlabel("Collar F1", fontsize="medium")


def _two_lines(title: str, width: int) -> str:
    """Breaks after a space or an underscore where both halves then fit, and else in the middle."""
    if len(title) <= width:
        return title
    cuts = [cut for cut in range(len(title) - width, width + 1) if title[cut - 1] in " _-"]
    cut = cuts[-1] if cuts else len(title) // 2
    return f"{title[:cut]}\n{title[cut:]}"


def _boxes(axes: Axes, samples: Sequence[Sequence[float]], colours: Sequence[str]) -> None:
    """Three collections a panel. Matplotlib's own box plot makes six artists a box, and a report has hundreds."""
    quantiles = [np.quantile(sample, [0, 0.25, 0.5, 0.75, 1]) for sample in samples]
    boxes, whiskers, medians = [], [], []
    for y, (least, first, median, third, most) in enumerate(quantiles):
        top, bottom = y - HALF_BOX, y + HALF_BOX
        boxes.append([(first, top), (third, top), (third, bottom), (first, bottom)])
        whiskers.append([(least, y), (first, y), (np.nan, np.nan), (third, y), (most, y)])
        medians.append([(median, top), (median, bottom)])
    fills = [to_rgba(colour, 0.35) for colour in colours]
    axes.add_collection(PolyCollection(boxes, facecolors=fills, edgecolors=colours, linewidths=0.6), autolim=False)
    for lines, width in ((whiskers, 0.7), (medians, 1.4)):
        axes.add_collection(LineCollection(lines, colors=colours, linewidths=width), autolim=False)
    least, most = np.min(quantiles), np.max(quantiles)
    room = max(0.06 * (most - least), 0.01)
    axes.set_xlim(max(least - room, -0.4 * room), most + room)
