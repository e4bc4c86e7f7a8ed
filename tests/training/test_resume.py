import pytest
import torch

from ablation.training import checkpoints
from ablation.training.heartbeat import StopRequested
from ablation.training.loop import DivergedError
from ablation.training.settings import Training


def assert_same_run(one, other, result):
    assert one.folder.history() == other.folder.history()
    for network, best in result.best.items():
        for epoch in (*best, result.epochs):
            ours, theirs = (checkpoints.load(own.folder.weights(network, epoch)) for own in (one, other))
            torch.testing.assert_close(ours, theirs, atol=0, rtol=0)


def stopped(trainer, train, settings, *steps):
    for step in steps:
        with pytest.raises(StopRequested):
            train(trainer(settings), step)
    return trainer(settings)


@pytest.mark.parametrize("stops", [(0,), (4,), (6,), (15,), (1, 2, 7, 8, 13)])
@pytest.mark.parametrize("model", [{}, {"convolution": "fdy", "attention": ["se"]}])
def test_a_stopped_run_ends_bit_for_bit_as_an_undisturbed_one(small, trainer, train, model, stops):
    calm = trainer(small(model), "calm")
    result = train(calm)
    resumed = stopped(trainer, train, small(model), *stops)
    assert train(resumed).best == result.best
    assert_same_run(calm, resumed, result)


def truncate(path):
    path.write_bytes(path.read_bytes()[:1000])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[content.index(checkpoints.load(path)["student"]["range.high_F"].numpy().tobytes())] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [truncate, flip_a_bit])
def test_a_damaged_checkpoint_costs_only_the_work_since_the_one_before(small, trainer, train, damage):
    calm = trainer(small(), "calm")
    result = train(calm)
    resumed = stopped(trainer, train, small(), 10)
    damage(resumed.folder.checkpoints()[0])
    assert checkpoints.read_checkpoint(resumed.folder, resumed.settings.training)["steps"] == 9
    assert "000000010.pt is truncated or damaged" in resumed.folder.warnings()[0]
    train(resumed)
    assert_same_run(calm, resumed, result)


def test_loading_executes_no_code(tmp_path):
    class Marks:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"student": Marks()}, tmp_path / "x.pt")
    with pytest.raises(checkpoints.DamagedFileError):
        checkpoints.load(tmp_path / "x.pt")
    assert not (tmp_path / "ran").exists()


def test_each_network_has_its_own_best_epochs_unless_the_student_chooses():
    scores = [(0.1, 0.9), (0.5, 0.2), (0.5, 0.3), (0.4, 0.1)]
    history = [{"epoch": n, "student_validation": s, "teacher_validation": t} for n, (s, t) in enumerate(scores, 1)]
    assert checkpoints.best_epochs(history, "student", Training()) == [3, 2, 4]
    assert checkpoints.best_epochs(history, "teacher", Training()) == [1, 3, 2]
    assert checkpoints.best_epochs(history, "teacher", Training(selection="student")) == [3, 2, 4]


def test_a_loss_that_is_no_number_is_a_divergence(small, trainer, train):
    own = trainer(small())
    next(own.learner.student.parameters()).data.fill_(float("nan"))
    with pytest.raises(DivergedError, match="epoch 1"):
        train(own)


def test_a_damaged_best_network_costs_its_place_and_no_training(small, trainer, train):
    resumed = stopped(trainer, train, small(), 10)
    truncate(resumed.folder.weights("teacher", 2))
    assert checkpoints.read_checkpoint(resumed.folder, resumed.settings.training)["steps"] == 10
    result = train(resumed)
    assert "teacher-2.pt is truncated" in resumed.folder.warnings()[0]
    assert len(result.best["teacher"]) == 3
    assert 2 not in result.best["teacher"]
    assert all(checkpoints.load(resumed.folder.weights("teacher", epoch)) for epoch in result.best["teacher"])
