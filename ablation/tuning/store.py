"""A search's Optuna study. Each change is one transaction, so a kill at any instant leaves it whole."""

import math
import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

import optuna
from filelock import FileLock
from optuna.pruners import PercentilePruner
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from ablation.errors import AblationError
from ablation.files import digest
from ablation.runs.folder import NETWORKS, History
from ablation.runs.identity import departures
from ablation.runs.workdir import Workdir
from ablation.tuning.settings import COSTS
from ablation.tuning.space import Params, Space

BUSY_SECONDS = 120.0  # other searches write to the same file

optuna.logging.set_verbosity(optuna.logging.WARNING)


def database(workdir: Workdir) -> Path:
    return workdir.tuning / "optuna.db"


def objectives_of(space: Space) -> tuple[str, ...]:
    return space.search.objective or (space.study.spec.primary,)


def direction_of(objective: str) -> Literal["maximize", "minimize"]:
    return "minimize" if objective in COSTS else "maximize"


def subject_of(space: Space) -> dict[str, str]:
    """All that the trials of one Optuna study have in common, by the words for it. The budget is no part of it."""
    search, start = space.search, space.start
    tried = [start.own, *(point.own for points in space.probes.values() for point in points)]
    both = start.own, start.plan.baseline
    parts = {
        "the space": search.model_dump(mode="json", include={"space"}, exclude_defaults=True),
        "the objective": objectives_of(space),
        "the sampler or the pruning": [search.seed, search.random_trials, search.pruning and dict(search.pruning)],
        "the starting settings": [
            [own.training["settings"], departures(own.variant.settings.evaluation)] for own in both
        ],
        "the seed": space.study.seeds[0],
        "a module of yours": {name: code for own in tried for name, code in own.training["modules"].items()},
        "the corpus": sorted({own.training["clips"] for own in tried}),
    }
    return {words: digest(part) for words, part in parts.items()}


class Store:
    """Only the holder of the search's lock may write to it."""

    def __init__(self, workdir: Workdir, space: Space, family: str) -> None:
        self.space, self.family, self.subject = space, family, subject_of(space)
        self._storage = _open(database(workdir))
        earlier = [study for study in self._storage.get_all_studies() if study.user_attrs.get("search") == family]
        same = [study for study in earlier if study.user_attrs["subject"] == self.subject]
        last = earlier[-1].user_attrs["subject"] if earlier and not same else self.subject
        self.changed = [words for words, part in self.subject.items() if last.get(words) != part]
        """Why the search's last Optuna study is not continued."""
        self._generation = max(1, len(same))
        self._attach()

    def start_again(self) -> None:
        self._generation += 1
        self._attach()

    def _attach(self) -> None:
        ending = f"-{self._generation}" if self._generation > 1 else ""
        self.name = f"{self.family}-{digest(self.subject)[:8]}{ending}"
        directions = list(map(direction_of, objectives_of(self.space)))
        self.study = optuna.create_study(
            storage=self._storage, study_name=self.name, directions=directions, load_if_exists=True
        )
        self._id = self._storage.get_study_id_from_name(self.name)
        self.study.set_user_attr("subject", self.subject)
        self.study.set_user_attr("objectives", objectives_of(self.space))
        self.study.set_user_attr("search", self.family)  # last, since it vouches for the others

    @property
    def trials(self) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False)

    def add(self, params: Params, state: TrialState, facts: Mapping[str, object]) -> None:
        distributions = dict(self.space.distributions)
        self.study.add_trial(
            create_trial(state=state, params=dict(params), distributions=distributions, user_attrs=dict(facts))
        )

    def annotate(self, number: int, reason: str) -> None:
        self._storage.set_trial_user_attr(self._trial_id(number), "reason", reason)

    def end(self, number: int, state: TrialState, values: Sequence[float] | None = None) -> None:
        self.study.tell(number, values, state)

    def should_prune(self, number: int, history: History, epochs: int) -> bool:
        """Judge each new epoch in turn, so that it does not matter how many have passed since the last call."""
        pruning, objectives = self.space.search.pruning, objectives_of(self.space)
        if pruning is None or len(objectives) > 1 or objectives[0] in COSTS:
            return False
        pruner = PercentilePruner(100 * pruning.keep, n_startup_trials=pruning.startup)
        trial_id = self._trial_id(number)
        # A kill may have come between the last score and its verdict, so that epoch is judged again.
        last = self._storage.get_trial(trial_id).last_step or 1
        for epoch, row in enumerate(history[last - 1 :], last):
            score = sum(row[f"{network}_validation"] for network in NETWORKS) / len(NETWORKS)
            self._storage.set_trial_intermediate_value(trial_id, epoch, score)
            is_due = math.ceil(round(pruning.after * epochs, 9)) <= epoch < epochs
            if is_due and pruner.prune(self.study, self._storage.get_trial(trial_id)):
                return True
        return False

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._id, number)


def _open(path: Path) -> RDBStorage:
    def storage(file: Path) -> RDBStorage:
        # Connecting by hand keeps the characters of the path from being read as those of a URL.
        return RDBStorage("sqlite:///optuna.db", {"creator": lambda: sqlite3.connect(file, timeout=BUSY_SECONDS)})

    with FileLock(path.with_name(".create.lock")):
        if not path.exists():  # the schema takes many transactions, so it is made aside
            for leftover in path.parent.glob(".new.db*"):
                leftover.unlink()
            storage(path.with_name(".new.db")).engine.dispose()
            path.with_name(".new.db").rename(path)
    try:
        return storage(path)
    except Exception as error:  # Optuna passes on the errors of SQLAlchemy and of Alembic
        raise AblationError(
            f"{path} cannot be opened: {str(error).splitlines()[0]}. If it is damaged, move it away: "
            "the search then starts again, and reuses the runs that it meets."
        ) from None
