"""The figures of a study, each with its caption. One that has nothing to show is left out."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np

from ablation.analysis.evidence import Evidence, Example, Floats, RunResult
from ablation.analysis.findings import CLASS_METRIC, Findings, by_validation
from ablation.analysis.pairing import score
from ablation.analysis.wording import METRICS, in_prose
from ablation.files import atomic
from ablation.report.colours import PALETTE, looks
from ablation.report.document import Picture
from ablation.report.plots.canvas import drawn
from ablation.report.plots.classes import classes_per_figure, columns_for, draw_classes
from ablation.report.plots.cost import draw_cost
from ablation.report.plots.curves import Curves, draw_curves
from ablation.report.plots.differences import draw_differences
from ablation.report.plots.example import draw_example
from ablation.report.plots.grid import draw_grid
from ablation.report.scope import scope
from ablation.report.typeset import converted

MOST_NAMED_CURVES = 9
DIFFERENCES_PER_FIGURE = 42
HISTORY = {
    "loss": ("Training", "Loss"),
    "student_validation": ("Students on validation", "Selection score"),
    "teacher_validation": ("Teachers on validation", "Selection score"),
}


def draw_detections(example: Example, classes: Sequence[str], path: Path) -> None:
    """Writes a PNG of a recording's spectrogram and events. Its truth may be empty."""
    colours = dict(zip(example.detections, cycle(PALETTE)))
    with atomic(path) as file:
        file.write(converted(drawn(draw_example, example, classes, colours, 1200), "png"))


class Figures:
    def __init__(self, evidence: Evidence, findings: Findings) -> None:
        self._evidence, self._findings = evidence, findings
        self._look = looks(evidence)
        self._runs = {name: runs for name, runs in findings.pooled.items() if runs and name not in findings.apart}
        self._primary = {name: findings.summaries[name][evidence.primary] for name in self._runs}

    def _picture(self, name: str, svg: str, caption: str) -> Picture:
        return Picture(name, svg, f"{caption} {scope(self._evidence, self._findings)}")

    def _pages(self, name: str, svgs: Sequence[str], caption: str) -> list[Picture]:
        if len(svgs) == 1:
            return [self._picture(name, svgs[0], caption)]
        return [
            self._picture(f"{name}_{n}", svg, f"{caption} Part {n} of {len(svgs)}.") for n, svg in enumerate(svgs, 1)
        ]

    def differences(self) -> list[Picture]:
        family = [c for c in self._findings.family if c.pairs]
        svgs = [
            drawn(draw_differences, self._evidence, family[start : start + DIFFERENCES_PER_FIGURE], self._look)
            for start in range(0, len(family), DIFFERENCES_PER_FIGURE)
        ]
        caption = (
            f"Seed-paired differences, against {self._evidence.baseline} unless another is named, with 95 % intervals. "
            "The thin interval says whether a gap would hold on other recordings. Verdicts are adjusted and intervals "
            "are not, so an interval can miss zero without a verdict."
        )
        return self._pages("differences", svgs, caption)

    def classes(self) -> list[Picture]:
        classes, names = self._findings.classes, list(self._runs)
        if not classes:
            return []
        step, columns = classes_per_figure(len(classes), names), columns_for(len(classes), names)
        svgs = []
        for start in range(0, len(classes), step):
            by_class = {
                label: {name: [score(run, CLASS_METRIC, label) for run in runs] for name, runs in self._runs.items()}
                for label in classes[start : start + step]
            }
            svgs.append(drawn(draw_classes, by_class, columns, self._evidence.baseline, self._look))
        caption = (
            "Class-wise collar F1 over runs: median, quartiles and full range. Each class has its own scale, and the "
            f"grey line is the median of {self._evidence.baseline}."
        )
        return self._pages("class_f1", svgs, caption)

    def cost(self) -> list[Picture]:
        rows = [row for row in self._evidence.rows if row.name in self._runs]
        if len(rows) < 2:
            return []
        costs: dict[str, dict[str, float]] = {
            "Parameters": {row.name: row.parameters for row in rows},
            "MACs per clip": {row.name: row.macs for row in rows},
        }
        caption = f"Mean {in_prose(self._evidence.primary)}, with its 95 % interval over runs, against cost."
        times = {
            name: timing.seconds
            for name, timing in self._findings.timings.items()
            if timing.comparable and name in self._runs
        }
        if len(times) > 1:
            costs["Training time"] = times
        if len(times) < len(rows):
            caption += " Training time is shown only among runs on like hardware under like load."
        svg = drawn(draw_cost, costs, self._primary, METRICS[self._evidence.primary], self._look)
        return [self._picture("cost", svg, caption)]

    def roc(self) -> list[Picture]:
        panels = []
        for metric, limit in self._evidence.roc_limits.items():
            lines = {}
            for name, runs in self._runs.items():
                if curves := [net.roc[metric] for run in runs for net in run.networks if metric in net.roc]:
                    lines[name] = (np.linspace(0, limit, len(curves[0]), dtype=np.float64), np.mean(curves, axis=0))
            panels.append(
                Curves(METRICS[metric], "Effective false positives per hour", "Effective true positive rate", lines)
            )
        caption = "PSD-ROC curves on the test clips, averaged over networks. PSDS is the mean height of a curve."
        return self._curves("psd_roc", panels, caption)

    def learning(self) -> list[Picture]:
        panels = []
        for key, (title, y_label) in HISTORY.items():
            lines = {name: _mean_history(runs, key) for name, runs in self._runs.items()}
            panels.append(Curves(title, "Epoch", y_label, {name: xy for name, xy in lines.items() if len(xy[0])}))
        caption = "Learning curves, averaged over finished runs. The selection score picks a run's best epoch."
        return self._curves("learning", panels, caption)

    def _curves(self, name: str, panels: Sequence[Curves], caption: str) -> list[Picture]:
        panels = [panel for panel in panels if panel.lines]
        if not panels:
            return []
        names = [each for each in self._runs if any(each in panel.lines for panel in panels)]
        if len(names) > MOST_NAMED_CURVES:
            baseline = self._evidence.baseline
            best = [each for each in by_validation(names, self._primary) if each != baseline][:5]
            names = [each for each in names if each == baseline or each in best]
            caption += " The baseline and the five best on the validation clips are named; the rest are grey."
        return [self._picture(name, drawn(draw_curves, panels, {each: self._look[each] for each in names}), caption)]

    def grid(self) -> list[Picture]:
        scores = {name: value for name, summary in self._primary.items() if (value := summary.validation) is not None}
        rows = [row for row in self._evidence.rows if row.axes and row.name in scores]
        if len(rows) < 2:
            return []
        svg = drawn(draw_grid, rows, scores, f"Validation {in_prose(self._evidence.primary)}", self._look)
        caption = (
            "The effect along each axis of the grid, on the validation clips. A point is one variant's mean over runs, "
            "and the line is the mean over the other axes."
        )
        return [self._picture("grid", svg, caption)]

    def examples(self) -> list[Picture]:
        colours = {name: look.colour for name, look in self._look.items()}
        caption = "A test clip: its log-mel spectrogram, and per class the truth above each variant's detections."
        return [
            self._picture(
                f"example_{n}", drawn(draw_example, example, self._evidence.corpus.classes, colours, 320), caption
            )
            for n, example in enumerate(self._evidence.examples, 1)
        ]


def _mean_history(runs: Sequence[RunResult], key: str) -> tuple[Floats, Floats]:
    by_epoch = defaultdict(list)
    for record in (record for run in runs for record in run.history if key in record):
        by_epoch[record["epoch"]].append(record[key])
    epochs = sorted(by_epoch)
    return np.array(epochs, dtype=np.float64), np.array([sum(by_epoch[e]) / len(by_epoch[e]) for e in epochs])
