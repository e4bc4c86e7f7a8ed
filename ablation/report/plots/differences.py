"""Each comparison of the primary family, with its two intervals."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ablation.analysis.answer import title
from ablation.analysis.evidence import Evidence
from ablation.analysis.verdicts import Comparison
from ablation.analysis.wording import in_prose
from ablation.report.colours import INK, QUIET, WASH, Look
from ablation.report.plots.canvas import legend, name_rows


def draw_differences(
    figure: Figure, evidence: Evidence, family: Sequence[Comparison], look: Mapping[str, Look]
) -> None:
    figure.set_figheight(0.6 + len(family) * (0.26 if len(family) < 16 else 0.17))
    axes = figure.subplots()
    axes.axvspan(-evidence.margin, evidence.margin, color=WASH, linewidth=0)
    axes.axvline(0, color=QUIET, linewidth=0.6)
    for y, c in enumerate(family):
        colour = look[c.variant].colour
        axes.plot(c.differences, [y + 0.3] * c.pairs, "|", color=colour, markersize=3, markeredgewidth=0.6)
        for low, high, width in ((c.clips_low, c.clips_high, 0.8), (c.low, c.high, 3.2)):
            if low is not None and high is not None:
                axes.plot([low, high], [y, y], color=colour, linewidth=width, solid_capstyle="butt")
        if c.difference is not None:
            axes.plot(c.difference, y, "o", markerfacecolor="white", markeredgecolor=colour, markeredgewidth=1.1)
        decided = c.verdict in ("better", "worse", "equivalent")
        axes.text(
            1.015,
            y,
            f"{c.verdict} (exploratory)" if decided and c.exploratory else c.verdict,
            transform=axes.get_yaxis_transform(),
            va="center",
            color=INK if decided else QUIET,
            weight="bold" if decided and not c.exploratory else "normal",
        )
    name_rows(axes, [title(c, evidence.baseline) for c in family])
    axes.spines["left"].set_visible(False)
    axes.set_xlabel(f"Difference in {in_prose(evidence.primary)}")
    key = {
        "over seeds": Line2D([], [], color=QUIET, linewidth=3.2, solid_capstyle="butt"),
        "over seeds and clips": Line2D([], [], color=QUIET, linewidth=0.8),
        "one pair": Line2D([], [], color=QUIET, marker="|", linestyle="none", markeredgewidth=0.6),
        f"margin of ±{evidence.margin:g}": Patch(color=WASH),
    }
    legend(figure, list(key.values()), list(key))
