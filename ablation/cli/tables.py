"""Results as tables or JSON, on standard output."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Column, Table

from ablation.analysis.wording import HEADLINE, METRICS, counted
from ablation.cli.terminal import console, duration

if TYPE_CHECKING:
    from ablation.data.check import CorpusCheck
    from ablation.workflows.plan import StudyPlan
    from ablation.workflows.report import Reported
    from ablation.workflows.status import StudyStatus

FINDINGS = {
    "listed": "Listed clips",
    "clips": "Usable clips",
    "missing": "Missing",
    "unreadable": "Unreadable",
    "unlabelled": "Files in its folder that no table lists",
    "empty_clips": "Clips without events",
    "out_of_range": "Offsets past the clip's end",
    "overlapping": "Overlapping events",
    "dropped": "Dropped, as another part has them",
}


def say(text: str) -> None:
    console().print(text, soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, default=asdict))


def print_table(heads: Sequence[str], rows: Iterable[Sequence[str]], text_columns: Sequence[int] = (0,)) -> None:
    columns = (
        Column(head, justify="left" if n in text_columns else "right", overflow="fold") for n, head in enumerate(heads)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console().print(table)


def size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def show_report(reported: "Reported") -> None:
    rows = []
    for row in reported.evidence.rows:
        summaries = [reported.findings.summaries[row.name][metric] for metric in HEADLINE]
        scores = [
            "-" if s.mean is None else f"{s.mean:.3f}" + ("" if s.sd is None else f" ± {s.sd:.3f}") for s in summaries
        ]
        rows.append([row.name, f"{summaries[0].runs} of {len(row.runs)}", f"{row.parameters:,}", *scores])
    say("\nTest scores: mean ± standard deviation over runs")
    print_table(["Variant", "Runs", "Parameters", *(METRICS[metric] for metric in HEADLINE)], rows)
    say(f"\n{reported.findings.answer}\n\nReport: {reported.folder / 'report.html'} and report.pdf")


def show_plan(plan: "StudyPlan") -> None:
    measured = plan.seconds is not None
    rows = []
    for own in plan.variants:
        changes = "; ".join(f"{key}: {value}" for key, value in own.changes.items())
        notes = ["the baseline" if own.name == plan.baseline else changes or "nothing"]
        notes += [f"(the same runs as {own.same_runs_as})"] if own.same_runs_as else []
        done = str(own.runs) if own.runs_done is None else f"{own.runs_done} of {own.runs} done"
        macs = f"{own.macs / 1e9:.3f} G" if own.macs >= 1e8 else f"{own.macs / 1e6:.2f} M"
        timing = [duration(own.seconds_per_run or 0), size(own.timing.peak_memory_bytes)] if own.timing else []
        rows.append([own.name, f"{own.parameters:,}", macs, done, *timing, " ".join(notes)])
    heads = ["Variant", "Parameters", "MACs", "Runs", *(["A run", "Memory"] if measured else []), "What differs"]
    print_table(heads, rows, (0, len(heads) - 1))
    if plan.ensembles:
        say(f"Ensembles, which need no training of their own: {', '.join(plan.ensembles)}.")
    say(f"{counted(plan.runs_to_train, 'run')} to train, in the {plan.profile} profile.")
    if plan.seconds is not None and (first := plan.variants[0].timing):
        say(f"About {duration(plan.seconds)} here: {first.device}, {plan.runs_at_once} at once.")
    if plan.variants[0].runs_done is None:
        say("These are DESED's sizes. With --data DIR, the plan also shows which runs exist.")


def show_status(status: "StudyStatus") -> None:
    states = ("done", "running", "pending", "failed")
    counts: Counter[tuple[str, str]] = Counter((run.variant, run.state) for run in status.runs)
    names = dict.fromkeys(run.variant for run in status.runs)
    print_table(
        ["Variant", *map(str.title, states)], ([n, *(str(counts[n, state]) for state in states)] for n in names)
    )
    for run in status.runs:
        if run.state == "running":
            say(f"{run.variant}, seed {run.seed}: running, epoch {run.epoch} of {run.epochs}")
        elif run.state == "failed":
            say(f"{run.variant}, seed {run.seed}: {'diverged' if run.diverged else 'failed'}. {run.cause}")
    if status.seconds_left:
        running = any(run.state == "running" for run in status.runs)
        say(
            f"About {duration(status.seconds_left)} left{'' if running else ' for one run at a time; none is running'}."
        )


def show_scores(scores: Mapping[str, Any]) -> None:
    print_table(["Metric", "Score"], ([name, f"{v:.4f}"] for name, v in scores.items() if isinstance(v, float)))
    by_class = {name.removeprefix("class_"): v for name, v in scores.items() if name.startswith("class_")}
    if by_class:
        say("")
        labels = next(iter(by_class.values()))
        print_table(
            ["Class", *by_class], ([label, *(f"{v[label]:.4f}" for v in by_class.values())] for label in labels)
        )


def show_check(check: "CorpusCheck") -> None:
    say(f"{check.name} ({check.root})")
    if not check.parts:
        return
    heads = ["", *(part.name for part in check.parts)]
    rows = [[label, *(f"{getattr(part, fact):,}" for part in check.parts)] for fact, label in FINDINGS.items()]
    rows.insert(2, ["Hours", *(f"{part.hours:.2f}" for part in check.parts)])
    print_table(heads, rows)
    say("\nEvents per class (clips per tag, for weak labels)")
    labels = sorted({label for part in check.parts for label in part.events})
    counts = ([label, *(f"{p.events.get(label, 0):,}" if p.events else "" for p in check.parts)] for label in labels)
    print_table(heads, counts)
    for note in check.notes:
        say(note)
