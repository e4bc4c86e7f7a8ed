"""The coordinator, with an engine that only fails: what becomes of trials that give no score."""

import pytest

from ablation.errors import AblationError
from ablation.runs.folder import Failure
from ablation.scheduling.engine import Ended
from ablation.tuning.findings import told
from ablation.tuning.space import Space, read_search
from ablation.tuning.store import Store
from ablation.workflows.trials import Trials
from ablation.workflows.watch import Watch
from ablation.workflows.workspace import Workspace


class FailingEngine:
    capacity, active = 1, ()

    def __init__(self, diverged):
        self.diverged, self.jobs, self.events = diverged, [], []

    def submit(self, jobs):
        for job in jobs:
            job.folder.write_failure(Failure("It broke.", self.diverged))
            self.jobs.append(job)
            self.events.append(Ended(job, "failed", "It broke."))

    def poll(self, seconds):
        events, self.events = self.events, []
        return events


def search(request, engine):
    space = Workspace(request)
    store = Store(space.workdir, Space(space.study, read_search(space.study), space.select, space.workdir), "mine")
    Trials(space, store, None).run(Watch(engine, space.observer, 10), lambda: None)
    return list(map(told, store.trials))


def test_no_point_is_trained_twice_and_none_that_cannot_be_built(ask):
    request = ask("tune: {trials: 20, space: {model.norm: [batch, ssn], model.norm.groups: [2, 3]}}")
    trials = search(request, engine := FailingEngine(diverged=True))
    states = {tuple(trial.settings.values()): trial.state for trial in trials}
    assert states == {("batch",): "failed", ("ssn", "2"): "failed", ("ssn", "3"): "rejected"}
    assert len(trials) == 3
    assert "3 groups do not divide" in next(trial.reason for trial in trials if trial.state == "rejected")
    assert [list(job.parts) for job in engine.jobs] == [["validation"]] * 2
    assert search(request, engine) == trials
    assert len(engine.jobs) == 2


def test_a_broken_machine_does_not_use_up_the_budget(ask):
    request = ask("tune: {trials: 5, space: {training.weak_weight: {low: 0, high: 1}}}")
    with pytest.raises(AblationError, match="3 trials failed in a row"):
        search(request, first := FailingEngine(diverged=False))
    assert len(search(request, second := FailingEngine(diverged=False))) == 5
    assert second.jobs[:3] == first.jobs
