"""Keeps an engine busy with a search's trials, and tells Optuna what becomes of each."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from optuna.trial import FrozenTrial, TrialState

from ablation.analysis.wording import counted, score_or_count
from ablation.errors import AblationError, InputError
from ablation.runs.job import Job
from ablation.scheduling.engine import Ended
from ablation.study.naming import spell
from ablation.study.plan import PlannedVariant
from ablation.tuning.objectives import objective_values
from ablation.tuning.sampling import proposals
from ablation.tuning.space import Params
from ablation.tuning.store import Store, objectives_of
from ablation.workflows.changed_code import settle_changed_code
from ablation.workflows.jobs import equipped, job_for
from ablation.workflows.watch import Watch
from ablation.workflows.workspace import Workspace

MOST_FAILURES_IN_A_ROW = 3


@dataclass
class Flight:
    """A trial that is with the engine."""

    number: int
    job: Job
    has_failed_before: bool
    epochs_judged: int = 0


class Trials:
    """Holds nothing that the store and the run folders lack, so a new one carries on where a killed one was."""

    def __init__(self, space: Workspace, store: Store, changed_code: str | None) -> None:
        self.space, self.store, self.changed_code = space, store, changed_code
        self.points = {
            trial.number: store.space.point(trial.params, _name(trial.number))
            for trial in store.trials
            if "run" in trial.user_attrs
        }
        self.flights: dict[str, Flight] = {}
        self.failures_in_a_row = 0

    def run(self, watch: Watch, on_change: Callable[[], None]) -> None:
        waiting = [trial for trial in self.store.trials if trial.state == TrialState.RUNNING]
        has_points = True
        while True:
            while len(self.flights) < watch.engine.capacity and self.failures_in_a_row < MOST_FAILURES_IN_A_ROW:
                if waiting:
                    self._launch(waiting.pop(0), watch)
                    on_change()
                elif has_points and len(self.store.trials) < self.store.space.search.trials:
                    if has_points := self._ask():
                        waiting += [trial for trial in self.store.trials[-1:] if trial.state == TrialState.RUNNING]
                        watch.ended += not waiting
                else:
                    break
            if not self.flights:
                break
            ends = {ended.job.label: ended for ended in watch.tick()}
            for label, flight in list(self.flights.items()):
                if self._follow(flight, ends.get(label), watch):
                    del self.flights[label]
                    on_change()
        if self.failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
            raise AblationError(
                f"{self.failures_in_a_row} trials failed in a row, so the search stops here. "
                "The same command tries them again, and goes on."
            )

    def _ask(self) -> bool:
        """Add a trial at a new point, if there is one."""
        store, space, number = self.store, self.store.space, len(self.store.trials)
        taken = {point.key for point in self.points.values()}
        refused = [trial.user_attrs["settings"] for trial in store.trials if "run" not in trial.user_attrs]
        for params in proposals(space.search, space.distributions, store.study.directions, store.trials):
            settings = self._spelt(params)
            if settings in refused:
                continue
            try:
                point = space.point(params, _name(number))
                if point.key in taken:
                    continue
                trial_job(self.space, point.own)
            except InputError as error:
                reason = str(error).rpartition(f'variant "{_name(number)}": ')[2]
                store.add(params, TrialState.FAIL, {"settings": settings, "reason": reason})
                self.space.observer.note(f"Trial {number} is rejected: {reason}")
                return True
            folder = point.own.runs[0].folder
            settle_changed_code(self.space, {folder: point.own.resolved}, self.changed_code)
            store.add(params, TrialState.RUNNING, {"settings": settings, "run": folder.id})
            self.points[number] = point
            return True
        self.space.observer.note(
            f"The space has no new point left, so the search ends with {counted(number, 'trial')}."
        )
        return False

    def _spelt(self, params: Params) -> dict[str, str]:
        values = params
        with suppress(InputError):  # the point is about to be rejected for the same cause
            values = self.store.space.values(params)
        return {key: spell(value) for key, value in values.items()}

    def _launch(self, trial: FrozenTrial, watch: Watch) -> None:
        job = trial_job(self.space, self.points[trial.number].own)
        self.flights[job.label] = Flight(trial.number, job, "reason" in trial.user_attrs)
        watch.submit([job])

    def _follow(self, flight: Flight, ended: Ended | None, watch: Watch) -> bool:
        """Whether the trial is over. Pruning comes first, so a run that outran its verdict gains nothing by that."""
        store, number, job = self.store, flight.number, flight.job
        history = job.folder.history()
        if len(history) != flight.epochs_judged:
            flight.epochs_judged = len(history)
            if store.should_prune(number, history, job.settings["training"]["epochs"]):
                watch.engine.withdraw(job)
                watch.ended += ended is None
                store.end(number, TrialState.PRUNED)
                self.failures_in_a_row = 0
                self.space.observer.note(f"Trial {number} is pruned after epoch {store.trials[number].last_step}.")
                return True
        if ended is None:
            return False
        if ended.outcome == "done":
            self._complete(number)
            return True
        store.annotate(number, ended.cause or "It failed.")
        if job.folder.state() == "diverged":
            store.end(number, TrialState.FAIL)
        else:  # a full disk or a lost node says nothing about the settings, so the trial stays open
            self.failures_in_a_row += not flight.has_failed_before
        return True

    def _complete(self, number: int) -> None:
        point, objectives = self.points[number], objectives_of(self.store.space)
        values = objective_values(point, objectives, self.space.cost(point.own.variant), self.space.workdir.scores)
        self.failures_in_a_row = 0
        if all(map(math.isfinite, values)):
            self.store.end(number, TrialState.COMPLETE, values)
        else:
            self.store.annotate(number, "Its score is not a number.")
            self.store.end(number, TrialState.FAIL)
        scores = ", ".join(f"{name} {score_or_count(value)}" for name, value in zip(objectives, values, strict=True))
        self.space.observer.note(f"Trial {number}: {scores}.")


def trial_job(space: Workspace, own: PlannedVariant) -> Job:
    """A run without the test scoring. Raises InputError where its network cannot be built."""
    space.cost(own.variant)  # before any features are computed for it
    return equipped(space, [(own, job_for(own, own.runs[0], parts=("validation",)))])[0]


def _name(number: int) -> str:
    return f"trial {number}"
