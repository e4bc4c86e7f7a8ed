"""A study's answer in two or three sentences, from its primary family alone."""

from collections.abc import Mapping, Sequence

from ablation.analysis.evidence import Evidence
from ablation.analysis.summaries import Summary
from ablation.analysis.verdicts import Comparison
from ablation.analysis.wording import counted, in_prose, listed, signed

RELATIONS = {
    "better": "better than",
    "worse": "worse than",
    "equivalent": "equivalent to",
    "not resolved": "not resolved against",
}
INTERACTIONS = {
    "better": "{} together gain more than the sum of their gains",
    "worse": "{} together gain less than the sum of their gains",
    "equivalent": "the gains of {} simply add up",
    "not resolved": "the interaction of {} is not resolved",
}
MOST_NAMED = 4
LONGEST_LIST = 130
"""Characters. Past this a list of names is harder to read than its count."""


def answer(
    evidence: Evidence,
    family: Sequence[Comparison],
    summaries: Mapping[str, Summary],
    ranking: Sequence[str],
    finished: bool,
) -> str:
    """`summaries` holds each row's primary metric."""
    metric = in_prose(evidence.primary)
    where = "On the synthetic demo corpus" if evidence.corpus.synthetic_demo else f"On {evidence.corpus.name}"
    direct = [c for c in family if c.against == evidence.baseline and not c.parts]
    estimates = _estimates(evidence, direct, summaries[evidence.baseline], where)
    if not finished:
        runs = evidence.runs
        ended = sum(run.has_ended for run in runs)
        failed = sum(run.state == "failed" for run in runs)
        progress = f"{ended} of {counted(len(runs), 'run')} finished{f', {failed} failed' if failed else ''}"
        return f"The study is unfinished ({progress}), so it has no verdict yet. {estimates}"
    if {summary.best for summary in summaries.values() if summary.runs} == {0}:
        cause = (
            "The tiny profile trains for only a few steps, so that is to be expected."
            if evidence.profile == "tiny"
            else "Check the learning curves and the labels, or train for longer."
        )
        return f"{where}, every network scores 0 in {metric}, so the study says nothing about its variants. {cause}"
    if not family:
        return f"{estimates} The study has no repeated second variant, so nothing is compared."
    if all(c.pairs < 2 for c in family):
        return f"No comparison has the two pairs of finished runs that a verdict needs. {estimates}"
    if evidence.earlier_looks:
        return (
            f"Runs were added after a finished report of {counted(evidence.earlier_looks[-1], 'run')} per variant, "
            f"so this look is exploratory and claims nothing. {estimates} "
            "For a verdict that can be published, repeat the study on fresh seeds by setting first_seed."
        )
    sentences = [f"{where}, in {metric}, {_against_baseline(direct, evidence)}."] if direct else []
    if named := _named([c for c in family if c.parts or c.against != evidence.baseline], evidence.margin):
        opening = "Among the named comparisons," if direct else f"{where}, in {metric},"
        sentences.append(f"{opening} {'; '.join([*named, *_winner(ranking)])}.")
    elif winner := _winner(ranking):
        sentences.append(_sentence(winner))
    if caveats := _caveats(family, evidence):
        sentences.append(_sentence(caveats))
    if len(sentences) == 1:
        adjusted = f", adjusted for {len(family)} comparisons" if len(family) > 1 else ""
        pairs = sorted({c.pairs for c in family})
        sentences.append(f"This rests on {_span(pairs)} pairs of runs, at the 5 % level{adjusted}.")
    return " ".join(sentences)


def title(comparison: Comparison, baseline: str) -> str:
    """The shortest name that tells a comparison from the others of its family."""
    if comparison.parts:
        return " \N{MULTIPLICATION SIGN} ".join(comparison.parts)
    return comparison.variant if comparison.against == baseline else f"{comparison.variant} vs {comparison.against}"


def _names(names: Sequence[str], noun: str) -> str:
    short = len(names) == 1 or len(", ".join(names)) <= LONGEST_LIST
    return listed(names, len(names)) if short else counted(len(names), noun)


def _span(ascending: Sequence[int]) -> str:
    return f"{ascending[0]:,}" if len(ascending) == 1 else f"{ascending[0]:,} to {ascending[-1]:,}"


def _sentence(clauses: Sequence[str]) -> str:
    text = "; ".join(clauses)
    return f"{text[0].upper()}{text[1:]}."


def _with_gap(name: str, comparison: Comparison) -> str:
    return name if comparison.difference is None else f"{name} ({signed(comparison.difference)})"


def _estimates(evidence: Evidence, direct: Sequence[Comparison], baseline: Summary, where: str) -> str:
    if baseline.mean is None:
        return f"{where}, {evidence.baseline} has no score to compare with."
    text = (
        f"{where}, {evidence.baseline} has a mean {in_prose(evidence.primary)} of {baseline.mean:.3f} "
        f"over {counted(baseline.runs, 'run')}"
    )
    gaps = [f"{signed(c.difference)} for {c.variant}" for c in direct if c.difference is not None]
    if len(gaps) > 1 and len(", ".join(gaps)) > LONGEST_LIST:
        differences = [c.difference for c in direct if c.difference is not None]
        return (
            f"{text}, and the estimated gaps to it run from {signed(min(differences))} to {signed(max(differences))}."
        )
    return f"{text}, and the estimated gap to it is {listed(gaps, len(gaps))}." if gaps else f"{text}."


def _against_baseline(direct: Sequence[Comparison], evidence: Evidence) -> str:
    clauses: list[str] = []
    for verdict in RELATIONS:
        if names := [_with_gap(c.variant, c) for c in direct if c.verdict == verdict]:
            relation = _relation(verdict, "it" if clauses else evidence.baseline, evidence.margin)
            clauses.append(f"{_names(names, 'variant')} {'is' if len(names) == 1 else 'are'} {relation}")
    return "; ".join(clauses)


def _relation(verdict: str, other: str, margin: float) -> str:
    return f"{RELATIONS[verdict]} {other}{f' within ±{margin:g}' if verdict == 'equivalent' else ''}"


def _named(comparisons: Sequence[Comparison], margin: float) -> list[str]:
    clauses = [
        _with_gap(INTERACTIONS[c.verdict].format(listed(c.parts)), c)
        if c.parts
        else _with_gap(f"{c.variant} is {_relation(c.verdict, c.against, margin)}", c)
        for c in sorted(comparisons, key=lambda c: c.verdict == "not resolved")
    ]
    if len(clauses) > MOST_NAMED:
        return [*clauses[: MOST_NAMED - 1], f"the table has {len(clauses) - MOST_NAMED + 1} more"]
    return clauses


def _winner(ranking: Sequence[str]) -> list[str]:
    return [f"on the validation clips, {ranking[0]} ranks first of {len(ranking)}"] if len(ranking) > 1 else []


def _caveats(family: Sequence[Comparison], evidence: Evidence) -> list[str]:
    clauses = []
    if unresolved := [c for c in family if c.verdict == "not resolved"]:
        clause = "not resolved does not mean equal"
        if needed := sorted({c.runs_needed for c in unresolved if c.runs_needed}):
            clause += f": about {_span(needed)} runs per variant would resolve a gap of {evidence.margin:g}"
        clauses.append(clause)
    if fragile := [title(c, evidence.baseline) for c in family if c.may_not_transfer]:
        clauses.append(
            f"for {_names(fragile, 'comparison')} the interval includes zero once the test clips are resampled, "
            "so the gap may not hold on other recordings"
        )
    if diverged := [row.name for row in evidence.rows if any(run.state == "diverged" for run in row.runs)]:
        clauses.append(f"some runs of {_names(diverged, 'variant')} diverged")
    if confounded := [title(c, evidence.baseline) for c in family if c.unlike]:
        kinds = " or ".join(dict.fromkeys(kind for c in family for kind in c.unlike))
        clauses.append(f"for {_names(confounded, 'comparison')} the two sides also differ in {kinds}")
    return clauses
