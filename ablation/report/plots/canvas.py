"""The style that all figures share, and their one drawing, as SVG."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec

import matplotlib
import matplotlib.style
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from ablation.report.colours import FAINT, INK, QUIET
from ablation.report.fonts import FAMILY

WIDTH = 6.7
"""Inches: the text width of the PDF, and about that of a two-column paper."""
TALLEST = 8.3
LONGEST_LABEL = 44
STYLE: dict[str, Any] = {
    **sns.axes_style("ticks", {"axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": QUIET}),
    "font.family": [FAMILY, "DejaVu Sans"],
    "font.size": 8.5,
    "text.color": INK,
    "text.parse_math": False,
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.6,
    "axes.titlesize": 9,
    "axes.titlepad": 4,
    # Fixed, because finding a free place for a title measures every tick again.
    "axes.titley": 1.0,
    "grid.color": FAINT,
    "grid.linewidth": 0.3,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 4.5,
    **{f"{axis}tick.{key}": value for axis in "xy" for key, value in (("major.size", 2.5), ("major.width", 0.6))},
    "svg.fonttype": "none",
    "svg.hashsalt": "ablation",
}
NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))
Arguments = ParamSpec("Arguments")


def drawn(
    draw: Callable[Concatenate[Figure, Arguments], None], *args: Arguments.args, **kwargs: Arguments.kwargs
) -> str:
    """The SVG of what `draw` puts on a new figure, whatever the user's own matplotlib settings are."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        # Text stays text in the SVG, so a browser can still show a script that our fonts lack.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(WIDTH, 2.4), dpi=72)
        canvas = FigureCanvasSVG(figure)
        draw(figure, *args, **kwargs)
        # Laid out here, since savefig would draw the whole figure a first time only to do that.
        ConstrainedLayoutEngine(h_pad=0.04, w_pad=0.04).execute(figure)
        file = io.StringIO()
        canvas.print_svg(file, metadata=NO_METADATA)  # type: ignore[no-untyped-call]
    return file.getvalue()


def panels(figure: Figure, count: int, columns: int, **shared: Any) -> list[Axes]:
    """`count` panels in rows of `columns`."""
    all_axes = list(figure.subplots(-(-count // columns), columns, squeeze=False, **shared).flat)
    for axes in all_axes[count:]:
        axes.remove()
    for axes in all_axes[:count]:
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    return all_axes[:count]


def labels(names: Sequence[str], longest: int = LONGEST_LABEL) -> list[str]:
    """Names that fit a figure. Where shortening makes two alike, each gets its place in the list."""
    plain = ["".join(c if c.isprintable() else " " for c in name) for name in names]
    half = longest // 2
    short = [name if len(name) <= longest else f"{name[: half - 1]}…{name[-half:]}" for name in plain]
    clashes = len(set(short)) < len(set(plain))
    return [f"{name} [{place}]" for place, name in enumerate(short, 1)] if clashes else short


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Labels the positions 0, 1, ... of the vertical axis, from the top."""
    axes.set_yticks(range(len(names)), labels(names))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def legend(figure: Figure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Puts a legend under the panels, and makes the figure taller by it."""
    shown = labels(names)
    columns = max(1, min(len(shown), int(125 / (max(map(len, shown)) + 9))))
    lines = -(-len(shown) // columns)
    figure.set_figheight(figure.get_figheight() + 0.15 * lines + 0.1)
    figure.legend(
        handles,
        shown,
        loc="outside lower center",
        ncols=-(-len(shown) // lines),
        columnspacing=1.4,
        handletextpad=0.5,
        labelspacing=0.25,
    )
