"""How metrics, numbers and lists are written for a reader."""

from collections.abc import Sequence

METRICS = {
    "psds1": "PSDS1",
    "psds2": "PSDS2",
    "collar_f1": "Collar F1",
    "psds1_exact": "Exact PSDS1",
    "psds2_exact": "Exact PSDS2",
    "intersection_f1": "Intersection F1",
    "segment_f1": "Segment F1",
}
HEADLINE = ("psds1", "psds2", "collar_f1")
"""The metrics that are shown first."""
MINUS = "\N{MINUS SIGN}"


def in_prose(metric: str) -> str:
    name = METRICS[metric]
    return name if name.startswith("PSDS") else name[0].lower() + name[1:]


def signed(value: float) -> str:
    """Three decimals, or four where three would show a real gap as zero."""
    if abs(value) < 5e-5:
        return "0.000"
    return f"{value:+.{4 if abs(value) < 5e-4 else 3}f}".replace("-", MINUS)


def score_or_count(value: float) -> str:
    """An objective's value, which is a score up to 1 or else a number of parameters or operations."""
    return f"{value:.4f}" if value <= 1 else f"{value:,.0f}"


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def listed(items: Sequence[str], most: int = 4) -> str:
    """`a, b and c`, with a count in place of whatever is past `most`."""
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
