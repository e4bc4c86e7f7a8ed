"""Mean curves of each variant, in panels side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ablation.analysis.evidence import Floats
from ablation.report.colours import FAINT, Look
from ablation.report.plots.canvas import legend, panels


@dataclass(frozen=True)
class Curves:
    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, tuple[Floats, Floats]]
    """Per variant, x and y."""


def draw_curves(figure: Figure, all_curves: Sequence[Curves], named: Mapping[str, Look]) -> None:
    """Variants outside `named` are drawn in grey behind the others."""
    figure.set_figheight(2.2)
    for axes, curves in zip(panels(figure, len(all_curves), len(all_curves)), all_curves, strict=True):
        for name, (x, y) in curves.lines.items():
            marker = "o" if len(x) == 1 else "none"
            if look := named.get(name):
                axes.plot(x, y, color=look.colour, linestyle=look.dashes, marker=marker, linewidth=1)
            else:
                axes.plot(x, y, color=FAINT, marker=marker, linewidth=0.5, zorder=1)
        axes.set(title=curves.title, xlabel=curves.x_label, ylabel=curves.y_label)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
        axes.margins(x=0.01)
        axes.grid(axis="y")
    handles = [Line2D([], [], color=look.colour, linestyle=look.dashes, linewidth=1.6) for look in named.values()]
    legend(figure, handles, list(named))
