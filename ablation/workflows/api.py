"""The Python API, which `ablation` exports. Its keywords are the command line's options."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ablation.analysis.evidence import Evidence
from ablation.errors import AblationError, InputError
from ablation.runs.sources import install_sources
from ablation.scoring.settings import METRIC_NAMES
from ablation.study.plan import sources_of
from ablation.workflows.workspace import Request, Workspace

if TYPE_CHECKING:
    from ablation.training.network import Network

Place = str | Path


def run(
    study: Place,
    *,
    data: Place | None = None,
    profile: str | None = None,
    workdir: Place = "outputs",
    set: Sequence[str] = (),
    engine: str = "local",
    jobs: int | None = None,
    out: Place | None = None,
    changed_code: str | None = None,
) -> pd.DataFrame:
    """Train what is missing and write the report. Returns `results`, with the report's folder in `attrs["report"]`."""
    from ablation.workflows.run import run_study

    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}. Give 1 or more, or leave it out.")
    request = _request(study, data, profile, workdir, set)
    reported = run_study(request, engine=engine, jobs=jobs, out=out, changed_code=changed_code)
    if reported.failed:
        raise AblationError(
            f"Runs that failed or diverged: {reported.failed}. See the report in {reported.folder}, and "
            "`ablation logs`. `ablation.results` gives the runs that finished."
        )
    table = _networks(reported.evidence)
    table.attrs["report"] = reported.folder
    return table


def results(
    study: Place,
    *,
    data: Place | None = None,
    profile: str | None = None,
    workdir: Place = "outputs",
    set: Sequence[str] = (),
) -> pd.DataFrame:
    """One row per finished network, with its test and validation scores. Warns of runs that have no row."""
    from ablation.analysis.gather import gather

    space = Workspace(_request(study, data, profile, workdir, set))
    return _networks(gather(space.plan, space.corpus, space.costs(), space.workdir))


def build_model(
    study: Place,
    variant: str | None = None,
    *,
    seed: int = 0,
    data: Place | None = None,
    profile: str | None = None,
    workdir: Place = "outputs",
    set: Sequence[str] = (),
) -> "Network":
    """A variant's untrained network in plain PyTorch, from linear mel magnitudes to frame and clip scores."""
    from ablation.training.listener import generators_kept
    from ablation.training.network import Network

    space = Workspace(_request(study, data, profile, workdir, set), needs_corpus=False)
    own = space.study.baseline if variant is None else space.study.variant(variant)
    classes = space.classes(own)
    install_sources(sources_of(own, space.study))
    try:
        with generators_kept():
            return Network(own.settings, classes, seed)
    except InputError as error:
        raise own.fault(error) from None


def score(truth: Place, durations: Place, predictions: Place | pd.DataFrame) -> dict[str, Any]:
    """What `ablation score --json` prints, for an event table, a folder of them, or a folder of frame scores."""
    from tempfile import TemporaryDirectory

    from ablation.workflows import score

    truth, durations = Path(truth).expanduser(), Path(durations).expanduser()
    if not isinstance(predictions, pd.DataFrame):
        return score.score(truth, durations, Path(predictions).expanduser())
    with TemporaryDirectory() as scratch:  # so that one reader checks every table
        predictions.to_csv(table := Path(scratch, "predictions.tsv"), sep="\t", index=False)
        return score.score(truth, durations, table)


def predict(
    source: Place,
    audio: Place | Sequence[Place],
    *,
    variant: str | None = None,
    seed: int | None = None,
    network: str | None = None,
    overlap: bool = True,
    trust_code: bool = False,
    skip_unreadable: bool = False,
    data: Place | None = None,
    profile: str | None = None,
    workdir: Place = "outputs",
    set: Sequence[str] = (),
) -> pd.DataFrame:
    """The events in audio files and folders, by a study's network or an export: filename, onset, offset, event_label.

    `attrs` holds the `network`, whether it is a `demo`, and why files were `skipped`.
    """
    from ablation.data.tables import EVENT_COLUMNS
    from ablation.workflows.choice import Wish
    from ablation.workflows.predict import find_detector, predictions
    from ablation.workflows.recordings import find_recordings

    skipped: list[str] = []

    def fail(error: InputError) -> None:
        if not skip_unreadable:
            raise error
        skipped.append(str(error))

    request = _request(source, data, profile, workdir, set)
    recordings = find_recordings([audio] if isinstance(audio, str | Path) else audio, fail)
    detector = find_detector(request, Wish(variant, seed, network), trust_code=trust_code)
    found = predictions(detector, recordings, fail, request.observer, overlap=overlap)
    rows = [(own.clip, onset, offset, label) for own in found for label, onset, offset in own.events]
    table = pd.DataFrame(rows, columns=list(EVENT_COLUMNS)).astype({"onset": float, "offset": float})
    table.attrs = {"network": detector.name, "demo": detector.demo, "skipped": skipped}
    for cause in skipped:
        warnings.warn(cause, stacklevel=2)
    return table


def _request(study: Place, data: Place | None, profile: str | None, workdir: Place, set: Sequence[str]) -> Request:
    return Request(study, data, profile, workdir, (set,) if isinstance(set, str) else tuple(set))


def _networks(evidence: Evidence) -> pd.DataFrame:
    facts = ["variant", "seed", "network", "epoch", "ensemble", "demo", "parameters", "macs"]
    rows = []
    networks = [(row, repeat, own) for row in evidence.rows for repeat in row.runs for own in repeat.networks]
    for row, repeat, own in networks:
        named = row.name, repeat.seed, own.network, own.epoch, row.ensemble is not None
        values = (*named, evidence.corpus.synthetic_demo, row.parameters, row.macs)
        rows.append(
            dict(zip(facts, values, strict=True))
            | dict(own.test)
            | {f"validation_{metric}": value for metric, value in own.validation.items()}
            | {f"collar_f1/{label}": value for label, value in own.test_by_class["collar_f1"].items()}
        )
    columns = dict.fromkeys([*facts, *METRIC_NAMES, *(key for own in rows for key in own)])
    table = pd.DataFrame(rows, columns=list(columns)).astype({"epoch": "Int64", "ensemble": bool, "demo": bool})
    absent = [(row.name, own.seed, own.state) for row in evidence.rows for own in row.runs if not own.networks]
    table.attrs["absent"] = absent
    if absent:
        states = ", ".join(sorted({state for *_, state in absent}))
        warnings.warn(f'Runs without a row: {len(absent)} ({states}). attrs["absent"] lists them.', stacklevel=3)
    return table
