"""The report of a hyper-parameter search. All its scores are from validation clips."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from ablation.analysis.wording import METRICS, counted, listed
from ablation.report import cells
from ablation.report.document import Block, Cell, Column, Document, Facts, Picture, Table, sections
from ablation.report.plots.canvas import drawn
from ablation.report.plots.search import draw_history, draw_importance, draw_pareto
from ablation.report.results import as_json
from ablation.report.scope import DEMO, DEMO_CORPUS
from ablation.report.typeset import write_document

NOT_FOR_PUBLICATION = "These are validation scores, picked as the best of many. They are not for publication."
MOST_LISTED_TRIALS = 50


@dataclass(frozen=True)
class Objective:
    name: str
    direction: Literal["maximize", "minimize"]

    @property
    def label(self) -> str:
        return {**METRICS, "macs": "MACs"}.get(self.name, self.name)

    @property
    def sign(self) -> int:
        return 1 if self.direction == "maximize" else -1


@dataclass(frozen=True)
class Trial:
    number: int
    state: Literal["complete", "pruned", "rejected", "failed", "running"]
    settings: Mapping[str, str]
    """Dotted setting to readable value."""
    values: tuple[float, ...] = ()
    """One per objective. Only a complete trial's are ranked and drawn."""
    reason: str | None = None
    """Why it was rejected or failed."""


@dataclass(frozen=True)
class SearchFacts:
    objectives: tuple[Objective, ...]
    trials: tuple[Trial, ...]
    importance: Mapping[str, float] = field(default_factory=dict)
    """Per setting, its share in the first objective's variation."""
    best: int | None = None
    """The number of the best trial."""
    pareto: tuple[int, ...] = ()
    """The numbers of the trials on the Pareto front, where there are several objectives."""
    title: str = "Hyper-parameter search"
    corpus: str = ""
    synthetic_demo: bool = False
    profile: str = "paper"
    overrides: tuple[str, ...] = ()
    provenance: Mapping[str, str] = field(default_factory=dict)

    @property
    def complete(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.state == "complete"]

    @property
    def best_trial(self) -> Trial | None:
        return next((trial for trial in self.complete if trial.number == self.best), None)

    @property
    def tally(self) -> list[str]:
        """How many trials are in each state, the commonest first."""
        return [f"{count} {state}" for state, count in Counter(trial.state for trial in self.trials).most_common()]

    @property
    def scope(self) -> str:
        corpus = DEMO_CORPUS if self.synthetic_demo else self.corpus
        facts = [corpus, f"{self.profile} profile", *self.overrides]
        return " · ".join(filter(None, facts))

    @property
    def caveat(self) -> str:
        return f"Validation scores, not for publication ({self.scope})."


def write_search_report(search: SearchFacts, folder: Path) -> None:
    """Writes report.html, report.pdf, figures/ and results.json into an existing folder."""
    warnings = [*([DEMO] if search.synthetic_demo else []), NOT_FOR_PUBLICATION]
    document = Document(
        title=search.title,
        byline=f"{counted(len(search.trials), 'trial')} · {search.scope}",
        warnings=warnings,
        answer=_answer(search),
        description="",
        sections=sections(
            ("Search", search_blocks(search)),
            ("Trials", [_trials(search)]),
            ("Provenance", [Facts(list(search.provenance.items()))]),
        ),
    )
    numbers = {"synthetic_demo": search.synthetic_demo, "warnings": warnings, "search": asdict(search)}
    (folder / "results.json").write_text(as_json(numbers), encoding="utf-8")
    write_document(document, folder)


def search_blocks(search: SearchFacts) -> list[Block]:
    """The best settings, the history, the importances and the Pareto front."""
    first, complete = search.objectives[0], search.complete
    ending = search.caveat
    blocks: list[Block] = []
    if best := search.best_trial:
        rows = [[Cell(setting), Cell(value)] for setting, value in best.settings.items()]
        columns = [Column("Setting", prose=True), Column("Value", prose=True)]
        blocks.append(Table(f"The best settings, those of trial {best.number}. {ending}", columns, rows))
    if complete:
        scores = {trial.number: trial.values[0] for trial in complete}
        others = {trial.number: trial.state for trial in search.trials if trial.state != "complete"}
        svg = drawn(draw_history, scores, others, first.label, first.sign)
        blocks.append(Picture("search_history", svg, f"Each trial in turn, and the best so far. {ending}"))
    if search.importance:
        caption = f"Each setting's share in the variation of {first.label}; rough where trials are few. {ending}"
        blocks.append(Picture("search_importance", drawn(draw_importance, search.importance), caption))
    if complete and len(search.objectives) > 1:
        values = {trial.number: trial.values for trial in complete}
        svg = drawn(draw_pareto, values, search.pareto, [f"{o.label} ({o.direction})" for o in search.objectives])
        caption = f"The Pareto front: the numbered trials are those that no other beats in every objective. {ending}"
        blocks.append(Picture("search_pareto", svg, caption))
    return blocks


def _value(value: float) -> Cell:
    return cells.magnitude(round(value)) if value >= 1000 else cells.number(value)


def _answer(search: SearchFacts) -> str:
    tally = listed(search.tally, 5)
    opening = f"The search has {counted(len(search.trials), 'trial')}{f': {tally}' if tally else ''}."
    if best := search.best_trial:
        scores = [f"{o.label} {_value(v).text}" for o, v in zip(search.objectives, best.values, strict=True)]
        return (
            f"{opening} The best is trial {best.number}, with {listed(scores)} on the validation clips. "
            "Whether it beats the baseline is a question for a study on fresh seeds."
        )
    return f"{opening} None can be called the best."


def _trials(search: SearchFacts) -> Table:
    ranked = sorted(search.complete, key=lambda trial: -search.objectives[0].sign * trial.values[0])
    ordered = [*ranked, *(trial for trial in search.trials if trial.state != "complete")]
    rows = [
        [
            Cell(str(trial.number), trial.number),
            Cell("on the front", tone="good") if trial.number in search.pareto else Cell(trial.state),
            *(map(_value, trial.values) if trial.state == "complete" else [cells.MISSING] * len(search.objectives)),
            Cell("; ".join(filter(None, [*(f"{k} = {v}" for k, v in trial.settings.items()), trial.reason]))),
        ]
        for place, trial in enumerate(ordered)
        if place < MOST_LISTED_TRIALS or trial.number in search.pareto
    ]
    columns = [Column("Trial"), Column("State", prose=True), *(Column(o.label) for o in search.objectives)]
    caption = f"{len(rows)} of {counted(len(ordered), 'trial')}, best first. {search.caveat}"
    return Table(caption, [*columns, Column("Settings", prose=True)], rows)
