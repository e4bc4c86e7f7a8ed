"""One clip: its spectrogram above its true and detected events."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ablation.analysis.evidence import Example
from ablation.analysis.wording import counted
from ablation.report.colours import WASH
from ablation.report.plots.canvas import labels, legend, name_rows

MOST_CLASSES = 12
TRUTH_COLOUR = "#a9b0b8"


def draw_example(
    figure: Figure, example: Example, classes: Sequence[str], colours: Mapping[str, str], pixels: int
) -> None:
    """The spectrogram is pooled to about `pixels` columns, which keeps its file small."""
    lanes = [("truth", TRUTH_COLOUR, example.truth)] if example.truth else []
    lanes += [(name, colours[name], events) for name, events in example.detections.items()]
    seconds: Counter[str] = Counter()
    for label, onset, offset in (event for _, _, events in lanes for event in events):
        seconds[label] += round(1000 * (offset - onset))
    true = {label for label, _, _ in example.truth}
    kept = sorted(seconds, key=lambda label: (label not in true, -seconds[label]))[:MOST_CLASSES]
    shown = [label for label in dict.fromkeys([*classes, *kept]) if label in kept]

    height = min(4.5, max(1, len(shown)) * max(0.18, 0.055 * len(lanes) + 0.05))
    figure.set_figheight(1.55 + height)
    above, below = figure.subplots(2, sharex=True, height_ratios=[0.95, height])
    frames, bands = example.decibels_TF.shape
    # The maximum keeps a click visible, which a mean would wash out.
    pooled_TF = np.maximum.reduceat(example.decibels_TF, np.arange(0, frames, -(-frames // pixels)), axis=0)
    pooled_TF = np.maximum.reduceat(pooled_TF, np.arange(0, bands, -(-bands * 4 // pixels)), axis=1)
    top = float(pooled_TF.max())
    above.imshow(
        pooled_TF.T,
        origin="lower",
        aspect="auto",
        interpolation="none",
        extent=(0, example.seconds, 0, bands),
        cmap=sns.color_palette("mako", as_cmap=True),
        vmin=max(top - 80, float(np.quantile(pooled_TF, 0.02))),
        vmax=top,
    )
    above.set(ylabel="Mel band", yticks=[0, bands])
    hidden = len(seconds) - len(shown)
    above.set_title(
        labels([example.clip], 80)[0] + (f" ({counted(hidden, 'more class')} not shown)" if hidden else ""), loc="left"
    )

    for y, label in enumerate(shown):
        below.axhspan(y - 0.45, y + 0.45, color=WASH, linewidth=0)
        for place, (_, colour, events) in enumerate(lanes):
            spans = [(onset, offset - onset) for name, onset, offset in events if name == label]
            lane = 0.84 / len(lanes)
            below.broken_barh(spans, (y - 0.42 + (place + 0.08) * lane, 0.84 * lane), color=colour, linewidth=0.2)
    name_rows(below, shown or ["no events"])
    below.spines["left"].set_visible(False)
    below.set(xlabel="Time (s)", xlim=(0, example.seconds))
    if lanes:
        legend(figure, [Patch(color=colour) for _, colour, _ in lanes], [name for name, _, _ in lanes])
