"""Numbers as table cells."""

from ablation.analysis.summaries import Summary
from ablation.analysis.verdicts import Comparison
from ablation.analysis.wording import MINUS, signed
from ablation.report.document import Cell, Tone

MISSING = Cell("\N{EN DASH}", tone="quiet")
MAGNITUDES = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
VERDICT_TONES: dict[str, Tone] = {"better": "good", "worse": "bad", "equivalent": "same"}


def number(value: float | None, form: str = ".3f", tone: Tone = "plain") -> Cell:
    return MISSING if value is None else Cell(format(value, form).replace("-", MINUS), value, tone)


def gap(value: float | None, tone: Tone = "plain") -> Cell:
    return MISSING if value is None else Cell(signed(value), value, tone)


def mean_and_sd(summary: Summary) -> Cell:
    if summary.sd is None:
        return number(summary.mean)
    return Cell(f"{summary.mean:.3f} ± {summary.sd:.3f}", summary.mean)


def interval(low: float | None, high: float | None, *, of_gap: bool = True) -> Cell:
    if low is None or high is None:
        return MISSING
    ends = (signed(end) if of_gap else number(end).text for end in (low, high))
    return Cell(f"[{', '.join(ends)}]", low)


def p_value(comparison: Comparison) -> Cell:
    """Withheld from an unfinished study, where it would invite stopping at a lucky moment."""
    p = comparison.p_adjusted
    if p is None or comparison.verdict == "interim":
        return MISSING
    return Cell("< 0.001", p) if p < 0.001 else number(p)


def verdict(comparison: Comparison, mark: str = "") -> Cell:
    return Cell(comparison.verdict + mark, tone=VERDICT_TONES.get(comparison.verdict, "quiet"))


def magnitude(count: int) -> Cell:
    for size, unit in MAGNITUDES:
        if count >= size:
            return Cell(f"{count / size:#.4g} {unit}".replace(". ", " "), count)
    return Cell(str(count), count)


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02}"
    return f"{seconds / 60:.1f} min" if seconds >= 600 else f"{seconds:.1f} s"
