"""Made-up evidence with every field filled, for drawing reports without training."""

import numpy as np
import pytest
from pypdf import PdfReader

from ablation.analysis.evidence import Conditions, CorpusFacts, Evidence, Example, NetworkResult, Row, RunResult
from ablation.analysis.findings import judge
from ablation.report.write import write_report

HOSTILE = ("<script>", "a_b & 50%", "#x $y$", "=1+1", "Électrique")
LEVELS = {
    "psds1": 0.40,
    "psds2": 0.63,
    "psds1_exact": 0.415,
    "psds2_exact": 0.645,
    "collar_f1": 0.50,
    "intersection_f1": 0.70,
    "segment_f1": 0.75,
}
CONDITIONS = Conditions({"training/loop.py": "a"}, "float32", "cpu", 1, 1)


def made_up(names=("baseline", "se"), classes=("Cat", "Dog", "Speech"), runs=4, epochs=5, examples=1, **fields):
    rng = np.random.default_rng(0)
    shared = rng.normal(0, 0.004, runs)
    clips = rng.normal(0, 0.01, 50)
    difficulty = dict(zip(classes, rng.uniform(0.25, 0.7, len(classes)), strict=True))

    def network(kind, gap, wobble):
        return NetworkResult(
            kind,
            epochs,
            {metric: level + gap + rng.normal(0, 0.003) for metric, level in LEVELS.items()},
            {"collar_f1": {label: level + gap + rng.normal(0, 0.03) for label, level in difficulty.items()}},
            {metric: level + 0.1 + gap + rng.normal(0, 0.003) for metric, level in LEVELS.items()},
            {metric: LEVELS[metric] + gap + clips + wobble for metric in LEVELS if "exact" not in metric},
            {m: (LEVELS[m] + gap) * 1.2 * (1 - np.exp(-np.linspace(0, 6, 101))) for m in ("psds1", "psds2")},
        )

    def record(epoch, gap):
        learnt = 1 - np.exp(-4 * epoch / epochs)
        scores = {
            f"{kind}_validation": learnt * (1.3 + 3 * gap) + rng.normal(0, 0.02) for kind in ("student", "teacher")
        }
        return {"epoch": epoch, "loss": 1.1 - learnt - gap, **scores}

    def row(place, name):
        effect = (0, 0.025, 0.002, 0.034, -0.015, 0.011)[place % 6] + place * 2e-4
        wobble = rng.normal(0, 0.004, 50)
        results = []
        for seed in range(runs):
            gap = effect + shared[seed] + rng.normal(0, 0.005)
            results.append(
                RunResult(
                    seed,
                    "done",
                    (f"{place}-{seed}",),
                    (network("student", gap, wobble), network("teacher", gap + 0.004, wobble)),
                    "test",
                    12_800 + 900 * place + seed,
                    CONDITIONS,
                    tuple(record(epoch, gap) for epoch in range(1, epochs + 1)),
                )
            )
        changes = {"model.attention": f"[{name}]"} if place else {}
        return Row(name, tuple(results), 4_427_956 + 55_000 * place**2, 3_646_000_000 + 10**8 * place, changes=changes)

    def example(number):
        truth = tuple((label, 1.0 + 2 * place, 3.5 + 2 * place) for place, label in enumerate(classes[:3]))
        decibels_TF = (rng.normal(0, 5, (626, 128)) - np.linspace(0, 30, 128)).astype(np.float32)
        decibels_TF[62:220, 20:40] += 35
        found = {name: tuple((c, on + rng.normal(0, 0.2), off - 0.3) for c, on, off in truth) for name in names[:3]}
        return Example(f"clip_{number}.wav", 10.0, decibels_TF, truth, found)

    defaults = {
        "study": "made_up",
        "title": "Does the order of SE and tfwSE matter?",
        "baseline": names[0],
        "rows": tuple(row(place, name) for place, name in enumerate(names)),
        "corpus": CorpusFacts("field recordings", False, tuple(classes), {"strong": 10_000, "test": 1150}, 1150, 1168),
        "methods": "We trained a CRNN with a mean teacher.",
        "examples": tuple(example(number) for number in range(examples)),
        "refereeing": ("psds_eval agreed on one network.",),
        "provenance": {"Version": "0.1.0", "Command": "ablation run made_up"},
    }
    return Evidence(**defaults | fields)


@pytest.fixture(scope="session", name="made_up")
def made_up_fixture():
    return made_up


@pytest.fixture(scope="session")
def hostile():
    return HOSTILE


@pytest.fixture(scope="session")
def render(tmp_path_factory):
    """Writes the report of some evidence, and gives its folder."""

    def render(evidence, search=None):
        folder = tmp_path_factory.mktemp("report")
        write_report(evidence, judge(evidence), folder, search)
        return folder

    return render


@pytest.fixture(scope="session")
def pdf_text():
    """The text of a PDF without its white space, which depends on where lines break."""
    return lambda path: "".join("".join(page.extract_text() for page in PdfReader(path).pages).split())
