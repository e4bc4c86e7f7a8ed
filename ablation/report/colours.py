"""One look per variant, the same in every table and figure."""

from dataclasses import dataclass
from typing import Literal, get_args

import seaborn as sns

from ablation.analysis.evidence import Evidence

INK, QUIET, FAINT, WASH = "#1b1f24", "#5d6670", "#c9ced4", "#eef1f4"
# Seaborn's colour-blind palette, without the grey that the baseline has and the yellow that vanishes on white.
PALETTE: list[str] = [sns.color_palette("colorblind").as_hex()[index] for index in (0, 1, 2, 4, 9, 3, 6, 5)]
MARKERS = "os^Dv<>P"
Dashes = Literal["solid", "dashed", "dotted", "dashdot"]
DASHES: tuple[Dashes, ...] = get_args(Dashes)


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str
    dashes: Dashes


def looks(evidence: Evidence) -> dict[str, Look]:
    """No palette keeps more than about eight colours apart, so the ninth variant changes marker and dashes."""
    result = {evidence.baseline: Look("#3b4046", "X", "solid")}
    for index, row in enumerate(row for row in evidence.rows if row.name != evidence.baseline):
        turn, place = divmod(index, len(PALETTE))
        result[row.name] = Look(PALETTE[place], MARKERS[(place + turn) % len(MARKERS)], DASHES[turn % len(DASHES)])
    return result
