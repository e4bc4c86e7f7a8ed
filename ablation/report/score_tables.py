"""The tables with one line per variant."""

from collections import defaultdict

from ablation.analysis.evidence import Evidence, Row
from ablation.analysis.findings import Findings
from ablation.analysis.wording import HEADLINE, METRICS, counted, in_prose
from ablation.report import cells
from ablation.report.colours import looks
from ablation.report.document import Cell, Column, Table
from ablation.report.scope import scope

VARIANT = Column("Variant", prose=True)
UNLIKE = "\N{DAGGER}"


class ScoreTables:
    def __init__(self, evidence: Evidence, findings: Findings) -> None:
        self._evidence, self._findings = evidence, findings
        self._scope = scope(evidence, findings)
        self._names = {name: Cell(name, colour=look.colour) for name, look in looks(evidence).items()}
        self.headline = list(dict.fromkeys([*HEADLINE, evidence.primary]))

    def main(self) -> Table:
        findings = self._findings
        counts = {summaries[self._evidence.primary].networks for summaries in findings.summaries.values()} - {0}
        networks = f"{min(counts)}" if len(counts) == 1 else "N"
        columns = [VARIANT, Column("Params"), Column("MACs"), Column("Time"), Column("Runs")]
        for metric in self.headline:
            columns += [Column("mean ± sd", METRICS[metric]), Column("best", METRICS[metric])]
        rows = []
        for row in self._evidence.rows:
            done = len(findings.pooled[row.name])
            line = [self._names[row.name], cells.magnitude(row.parameters), cells.magnitude(row.macs), self._time(row)]
            line.append(Cell(str(done) if done == len(row.runs) else f"{done}/{len(row.runs)}", done))
            for metric in self.headline:
                summary = findings.summaries[row.name][metric]
                line += [cells.mean_and_sd(summary), cells.number(summary.best, tone="quiet")]
            rows.append(line)
        caption = (
            "Cost and test scores. A run's score is the mean of its student and teacher; sd is the standard deviation "
            f"over runs. The best of {networks} networks is picked on the test clips, as papers often do, and is "
            f"optimistic. MACs are per clip. {self._time_caption()} {self._scope}"
        )
        ensembles = [f"{row.name} is an ensemble: {row.ensemble}." for row in self._evidence.rows if row.ensemble]
        return Table(caption, columns, rows, [*ensembles, *findings.notes])

    def _time(self, row: Row) -> Cell:
        if (timing := self._findings.timings.get(row.name)) is None:
            return cells.MISSING
        if timing.comparable:
            return Cell(cells.duration(timing.seconds), timing.seconds)
        return Cell(cells.duration(timing.seconds) + UNLIKE, tone="quiet")

    def _time_caption(self) -> str:
        text = "Time is the median training time of a run"
        if setup := self._findings.setup:
            load = f"beside {counted(setup.neighbours, 'other run')}" if setup.neighbours else "alone"
            text += f" on {setup.device} ({setup.precision}, {counted(setup.threads, 'thread')}, {load})"
        if not all(timing.comparable for timing in self._findings.timings.values()):
            text += f"; {UNLIKE} marks other hardware or load, and such a time cannot be compared"
        return f"{text}."

    def detail(self, metric: str) -> Table:
        titles = ("Mean", "sd", "95 % interval", "Students", "Teachers")
        columns = [VARIANT, *(Column(title, "Over runs") for title in titles)]
        columns += [Column(title, "Best of N (optimistic)") for title in ("N", "Score", "Above mean")]
        rows = [
            [
                self._names[name],
                cells.number(summary.mean),
                cells.number(summary.sd),
                cells.interval(summary.low, summary.high, of_gap=False),
                cells.number(summary.student),
                cells.number(summary.teacher),
                cells.number(summary.networks, "d", "quiet"),
                cells.number(summary.best, tone="quiet"),
                cells.gap(summary.best_above_mean, "quiet"),
            ]
            for name, summaries in self._findings.summaries.items()
            if (summary := summaries[metric]).runs
        ]
        return Table(f"{METRICS[metric]} on the test clips, in detail. {self._scope}", columns, rows)

    def further(self) -> Table:
        summaries = self._findings.summaries
        metrics = [metric for metric in summaries[self._evidence.baseline] if metric not in HEADLINE]
        rows = [
            [self._names[name], *(cells.mean_and_sd(by_metric[metric]) for metric in metrics)]
            for name, by_metric in summaries.items()
            if self._findings.pooled[name]
        ]
        caption = (
            "Further test scores, as mean ± sd over runs. Exact PSDS uses every threshold and not the 50 of the "
            f"other tables, so it tends to be higher and the two kinds cannot be compared. {self._scope}"
        )
        return Table(caption, [VARIANT, *(Column(METRICS[metric]) for metric in metrics)], rows)

    def ranking(self) -> Table:
        metric = self._evidence.primary
        rows = [
            [
                self._names[name],
                cells.number(rank, "d"),
                cells.number(self._findings.summaries[name][metric].runs, "d"),
                cells.number(self._findings.summaries[name][metric].validation),
                cells.number(self._findings.summaries[name][metric].mean, tone="quiet"),
            ]
            for rank, name in enumerate(self._findings.ranking, 1)
        ]
        caption = (
            f"Ranking by mean {in_prose(metric)} on the validation clips; the test clips choose nothing. The winner of "
            f"many was partly lucky: the confirm command writes a study that tests it on fresh seeds. {self._scope}"
        )
        return Table(
            caption, [VARIANT, *map(Column, ("Rank", "Runs", "Validation", "Test"))], rows, self._findings.notes
        )

    def published(self) -> Table:
        evidence, best_of = self._evidence, self._evidence.published_best_of
        having = [row for row in evidence.rows if row.published and not evidence.corpus.synthetic_demo]
        metrics = [metric for metric in METRICS if any(metric in row.published for row in having)]

        def ours(row: Row, metric: str) -> float | None:
            summary = self._findings.summaries[row.name][metric]
            if best_of is None:
                return summary.mean
            return summary.best if summary.networks == best_of else None

        rows = [
            [
                self._names[row.name],
                *(
                    cells.number(value)
                    for metric in metrics
                    for value in (row.published.get(metric), ours(row, metric))
                ),
            ]
            for row in having
        ]
        like = (
            f"Each published figure is the best of {best_of} networks, so ours is too, and is missing where we have "
            "another number of networks."
            if best_of
            else "The paper does not say of how many networks it shows the best; ours is the mean over runs."
        )
        caption = (
            f"Published figures ({evidence.published_source or 'the paper'}) beside ours. {like} Published PSDS2 may "
            f"be about 0.004 higher for having been computed with psds_eval older than 0.5.0. {self._scope}"
        )
        columns = [Column(title, METRICS[metric]) for metric in metrics for title in ("published", "ours")]
        return Table(caption, [VARIANT, *columns], rows)

    def changes(self) -> Table:
        rows = [
            [self._names[row.name], Cell(row.ensemble or "; ".join(f"{k} = {v}" for k, v in row.changes.items()))]
            for row in self._evidence.rows
            if row.ensemble or row.changes
        ]
        caption = f"How each variant differs from {self._evidence.baseline}. {self._scope}"
        return Table(caption, [VARIANT, Column("Changes", prose=True)], rows)

    def losses(self) -> Table:
        """The runs that failed or diverged, with their cause."""
        seeds = defaultdict(list)
        for row in self._evidence.rows:
            for run in row.runs:
                if run.state in ("failed", "diverged") and row.ensemble is None:
                    seeds[row.name, run.state, _shortened(run.error or "No cause was recorded.")].append(str(run.seed))
        rows = [
            [self._names[name], Cell(", ".join(lost)), Cell(state, tone="bad"), Cell(cause)]
            for (name, state, cause), lost in seeds.items()
        ]
        caption = (
            "Runs without a score. A run that failed is tried again when the study is next run. A seed that diverged "
            f"is a result and is never replaced. {self._scope}"
        )
        return Table(caption, [VARIANT, *(Column(title, prose=True) for title in ("Seeds", "State", "Cause"))], rows)


def _shortened(cause: str, most: int = 400) -> str:
    """An error names itself at its start, and a traceback at its end."""
    cause = " ".join(cause.split())
    return cause if len(cause) <= most else f"{cause[: most // 2]} … {cause[-most // 2 :]}"
