"""Runs a study's search to its budget, reports on it, and writes the study that tests its winner."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout
from optuna.trial import TrialState

from ablation.analysis.gather import corpus_notes
from ablation.analysis.wording import counted, listed
from ablation.files import digest
from ablation.report.search import SearchFacts, write_search_report
from ablation.runs.provenance import changed_files, code_digest
from ablation.tracking.mirror import Mirror
from ablation.tracking.record import RunRecord, StudyRecord, VariantRecord
from ablation.tuning.findings import search_facts, told
from ablation.tuning.space import Space, read_search
from ablation.tuning.store import Store, database, objectives_of, subject_of
from ablation.workflows import ledger
from ablation.workflows.changed_code import settle_changed_code
from ablation.workflows.confirm import Written, write_confirmation
from ablation.workflows.delivery import check_destination
from ablation.workflows.jobs import check_engine, open_engine
from ablation.workflows.records import corpus_tags
from ablation.workflows.report import publish
from ablation.workflows.trials import Trials, trial_job
from ablation.workflows.watch import Watch
from ablation.workflows.workspace import Request, Workspace


@dataclass(frozen=True)
class Searched:
    folder: Path
    facts: SearchFacts
    database: Path
    optuna_study: str
    study: Written | None
    """None where no trial finished."""
    open_trials: int
    """The trials that failed, and that the same search tries again."""


def tune_study(
    request: Request,
    *,
    engine: str = "local",
    jobs: int | None = None,
    out: str | Path | None = None,
    changed_code: str | None = None,
) -> Searched:
    check_engine(engine)
    space = Workspace(request)
    search, name = read_search(space.study), f"{space.study.name}-search"
    folder = Path("reports", name) if out is None else Path(out).expanduser()
    check_destination(folder)
    ledger.introduce(space)
    domain = Space(space.study, search, space.select, space.workdir)
    # A fault of the baseline or of the corpus shows here, and is not held against a trial.
    trial_job(space, domain.start.plan.baseline)
    for note in corpus_notes(domain.start.plan):
        space.observer.note(note)
    ledger.remember_seeds(space)

    with _lock(space, digest([name, subject_of(domain)])):
        trials = _resumed(space, Store(space.workdir, domain, name), changed_code)
        store = trials.store
        ended = sum(trial.state.is_finished() for trial in store.trials)
        space.observer.note(f"{name}: {counted(search.trials, 'trial')}, {ended} already ended.")
        with Mirror(space.workdir, _record(trials)) as mirror:
            with open_engine(space, engine, jobs, search.trials) as opened:
                watch = Watch(opened, space.observer, max(search.trials, len(store.trials)), ended)
                trials.run(watch, lambda: mirror.update(_record(trials)))
            facts = _facts(space, store)
            stamp = digest([asdict(facts), code_digest("report/")])
            kept = publish(space, digest(store.name), stamp, lambda draft: write_search_report(facts, draft), folder)
            written = None if facts.best is None else _confirmation(trials, facts.best, folder)
            mirror.update(replace(_record(trials), report=str(kept)))
        still_open = sum(trial.state == TrialState.RUNNING for trial in store.trials)
    if len(facts.complete) > 1 and len({trial.values for trial in facts.complete}) == 1:
        space.observer.note("All finished trials scored the same, so the search has told none of them apart.")
    if mirror.problem:
        space.observer.note(mirror.problem)
    return Searched(folder, facts, database(space.workdir), store.name, written, still_open)


def _lock(space: Workspace, key: str) -> FileLock:
    lock = FileLock(space.workdir.tuning / f".{key}.lock")
    try:
        with lock.acquire(timeout=0):
            pass
    except Timeout:
        space.observer.note("Another process is running this search. Waiting for it.")
    return lock


def _resumed(space: Workspace, store: Store, changed_code: str | None) -> Trials:
    changed = store.changed
    folders = [space.workdir.run(trial.user_attrs["run"]) for trial in store.trials if "run" in trial.user_attrs]
    if changed_code == "retrain" and any(changed_files(folder.attempts()) for folder in folders):
        store.start_again()  # Optuna never changes a finished trial's score
        changed = ["the training code"]
    if changed:
        space.observer.note(
            f"This starts a new Optuna study, {store.name}, since {listed(changed, 7)} changed. "
            "The earlier one and its runs are kept."
        )
    settle_changed_code(space, {folder: {} for folder in folders}, changed_code)
    return Trials(space, store, changed_code)


def _record(trials: Trials) -> StudyRecord:
    store, tags = trials.store, corpus_tags(trials.space)
    variants = []
    for trial in (told(trial) for trial in store.trials if trial.number in trials.points):
        own = trials.points[trial.number].own
        scores = dict(zip((f"objective/{name}" for name in objectives_of(store.space)), trial.values, strict=False))
        labels = tags | {"optuna_study": store.name, "trial": str(trial.number), "trial_state": trial.state}
        runs = tuple(RunRecord(run.seed, run.folder.id, scores, labels) for run in own.runs)
        variants.append(VariantRecord(own.name, own.key, own.resolved, runs, scores, labels))
    return StudyRecord(store.family, store.name, tuple(variants), None, tags, trials.space.study.spec.title or "")


def _facts(space: Workspace, store: Store) -> SearchFacts:
    study = space.study
    return replace(
        search_facts(store),
        title=study.spec.title or store.family,
        corpus=space.corpus.name,
        synthetic_demo=space.corpus.synthetic_demo,
        profile=study.profile,
        overrides=study.outline.shown_overrides,
        provenance={
            "Study file": study.outline.path.name,
            "Starting variant": store.space.start.own.name,
            "Seed of every trial": str(study.seeds[0]),
            "Sampler": f"TPE, seed {store.space.search.seed}",
            "Optuna study": store.name,
            "Training clips (digest)": store.space.start.own.selection.training_digest,
        },
    )


def _confirmation(trials: Trials, best: int, folder: Path) -> Written:
    point, stem = trials.points[best], trials.space.study.outline.path.stem
    origin = f"the best of the search {trials.store.name}"
    return write_confirmation(
        trials.space, point.plan.baseline.variant, point.own.variant, origin, folder / f"{stem}-best"
    )
