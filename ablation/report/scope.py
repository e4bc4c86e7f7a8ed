"""What the numbers of a report are numbers of: said at its top, and again in every caption."""

from ablation.analysis.evidence import Evidence
from ablation.analysis.findings import Findings

DEMO_CORPUS = "synthetic demo corpus"
DEMO = "Synthetic demo: these scores come from synthesised sounds, and say nothing about real recordings."


def corpus_name(evidence: Evidence) -> str:
    return DEMO_CORPUS if evidence.corpus.synthetic_demo else evidence.corpus.name


def scope(evidence: Evidence, findings: Findings) -> str:
    """A table or figure gets copied without its page, so its caption carries this."""
    corpus = evidence.corpus
    return (
        f"Data: {corpus_name(evidence)}, {corpus.test_scored:,} of {corpus.test_listed:,} listed test clips scored; "
        f"profile: {evidence.profile}; overrides: {', '.join(evidence.overrides) or 'none'}"
        f"{'' if findings.finished else '; the study is unfinished'}."
    )


def warnings(evidence: Evidence, findings: Findings) -> list[str]:
    found = [DEMO] if evidence.corpus.synthetic_demo else []
    if evidence.profile != "paper":
        found.append(f"The {evidence.profile} profile scales the study down: these are not its full-size results.")
    found = [" ".join(found)] if found else []
    if not findings.finished:
        found.append("Interim report: the study is unfinished, so it gives estimates and no verdicts.")
    elif evidence.earlier_looks:
        found.append("Exploratory: runs were added after a finished report, so no verdict here is confirmed.")
    return found
