import pytest
from optuna.trial import TrialState

from ablation.errors import AblationError
from ablation.runs.workdir import Workdir
from ablation.tuning.findings import search_facts
from ablation.tuning.store import Store, database

STUDY = "tune: {space: {model.dropout: {low: 0, high: 0.9}, model.activation: [glu, relu]}, pruning: {startup: 3}}"


@pytest.fixture
def store(domain, tmp_path):
    return lambda *overrides: Store(Workdir(tmp_path / "odd?{name}%20"), domain(STUDY, *overrides), "mine")


def _history(*scores):
    return [{"student_validation": score - 0.125, "teacher_validation": score + 0.125} for score in scores]


def _add(store, dropout=0.5, activation="glu"):
    store.add(
        {"model.dropout": dropout, "model.activation": activation}, TrialState.RUNNING, {"settings": {}, "run": ""}
    )
    return len(store.trials) - 1


@pytest.mark.parametrize("seen", [[8], [1, 2, 3, 4], [3, 4, 4]])
def test_pruning_comes_at_the_same_epoch_however_the_epochs_arrive(store, seen):
    first = store()
    for top in (0.25, 0.5, 0.75):
        number = _add(first)
        assert not first.should_prune(number, _history(0.25, 0.25, 0.25, *[top] * 5), 8)
        first.end(number, TrialState.COMPLETE, [top])
    # It is below the median in its first epoch, which is too early to count, and again in its fourth.
    number, history = _add(first), _history(0.125, 0.25, 0.25, 0.375, 1, 1, 1, 1)
    assert [store().should_prune(number, history[:epochs], 8) for epochs in seen] == [epochs >= 4 for epochs in seen]
    assert store().trials[number].intermediate_values == {1: 0.125, 2: 0.25, 3: 0.25, 4: 0.375}
    assert not first.should_prune(_add(first), _history(0.25, 0.25, 0.25, 0.375), 4)  # too late to save anything


def test_only_another_question_starts_another_study(store):
    _add(store())
    assert (len(store("tune.trials=99", "runs=5").trials), store().changed) == (1, [])
    other = store("tune.objective=collar_f1")
    assert (other.trials, other.changed) == ([], ["the objective"])
    assert store("tune.objective=collar_f1", "clips.split_seed=1").changed == ["the corpus"]
    assert store("tune.space={model.activation: [glu]}").changed == ["the space", "the objective", "the corpus"]
    store().start_again()
    assert store().trials == []


def test_the_front_the_best_and_what_mattered(store):
    both = store("tune.objective=[psds1, parameters]")
    for dropout, parameters in [(0.1, 5), (0.2, 9), (0.3, 7), (0.4, 8), (0.8, 9), (0.85, 12), (0.85, 11)]:
        number = _add(both, dropout, "glu" if parameters in (5, 7, 12) else "relu")
        assert not both.should_prune(number, _history(0, 0), 4)
        both.end(number, TrialState.COMPLETE, [dropout, parameters])
    facts = search_facts(both)
    assert (facts.best, facts.pareto) == (6, (0, 2, 3, 4, 6))
    assert list(facts.importance) == ["model.dropout", "model.activation"]
    assert sum(facts.importance.values()) == pytest.approx(1)


def test_a_damaged_store_is_named(store, tmp_path):
    store()
    database(Workdir(tmp_path / "odd?{name}%20")).write_text("no database" * 100)
    with pytest.raises(AblationError, match=r"optuna.db cannot be opened"):
        store()
