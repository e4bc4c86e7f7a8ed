from dataclasses import replace

import numpy as np
import pytest

from ablation.errors import AblationError
from ablation.scoring import referee as refereeing
from ablation.scoring.evaluate import evaluate
from ablation.scoring.referee import referee
from ablation.scoring.settings import Decoding, Evaluation, Metrics
from tests.scoring.cases import events, labelled, network, random_network, random_truth, rows_of

EVALUATION = Evaluation(
    decoding=Decoding(median=3, class_thresholds={"b": 0.3}),
    metrics=Metrics(psds1={"max_efpr": 900}, psds2={"max_efpr": 2000}),
)
pytestmark = pytest.mark.filterwarnings("error")


def case(seed=0, **sizes):
    rng = np.random.default_rng(seed)
    truth = random_truth(rng, **sizes)
    # Few distinct scores give few distinct tables, and psds_eval skips the repeats.
    return network((random_network(rng, truth).frame_WTK * 4).round() / 4), truth


def refereed(raw, truth):
    return " ".join(referee(raw, truth, EVALUATION, evaluate(raw, truth, EVALUATION)))


def test_an_awkward_case_raises_no_false_alarm():
    raw, truth = case(classes=4)
    raw.frame_WTK[:, :, 2] = 0
    table = events(*rows_of(truth.events.take(truth.events.label > 0)), (0, 1, 0.5, 2.5), (0, 1, 1, 3), (1, 2, 1, 1))
    notes = refereed(raw, replace(truth, events=table, classes=("absent", "none", "injected_psds_world_label", "=1")))
    assert "PSDS1, PSDS2" in notes
    assert "in no metric: absent" in notes
    assert "counts as an F1 of 0" in notes


@pytest.mark.parametrize("metric", ["psds2", "collar_f1", "intersection_f1", "segment_f1"])
def test_a_wrong_score_of_one_class_is_an_error(metric):
    raw, truth = case()
    scores = evaluate(raw, truth, EVALUATION)
    scores.by_class[metric]["b"] += 1e-5
    with pytest.raises(AblationError, match=f'{metric} .* for class "b"'):
        referee(raw, truth, EVALUATION, scores)


def test_a_teachers_scores_do_not_pass_for_its_students():
    student, truth = case()
    teacher = network(np.roll(student.frame_WTK, 2, axis=1))
    with pytest.raises(AblationError, match="Our scorer gives"):
        referee(student, truth, EVALUATION, evaluate(teacher, truth, EVALUATION))


def test_the_notes_say_what_was_not_refereed():
    assert "PSDS was not refereed: with a single class" in refereed(*case(classes=1))
    assert "detects nothing" in refereed(network(np.zeros((1, 40, 2))), labelled(events((0, 0, 1, 2), (0, 1, 1, 2))))


def test_a_case_too_large_is_refereed_in_part(monkeypatch):
    monkeypatch.setattr(refereeing, "MOST_CLASSES", 2)
    monkeypatch.setattr(refereeing, "BUDGET", 0.05)
    notes = refereed(*case(clips=100))
    assert "of 100 clips and 2 of 3 classes" in notes
    assert "100 of 100" not in notes
    monkeypatch.setattr(refereeing, "BUDGET", 0)
    assert "Nothing was refereed" in refereed(*case())


def test_a_long_busy_recording_is_refereed_on_its_opening():
    rng = np.random.default_rng(0)
    truth = labelled(events((0, 0, 5, 50), (0, 1, 55, 70), (0, 1, 900, 990)), seconds=3600)
    raw = network(rng.integers(2, size=(360, 100, 2)))
    raw = replace(raw, window_clip=np.zeros(360, int), window_start=np.arange(360) * 10.0)
    assert "only their first 60 s" in refereed(raw, truth)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_random_networks_pass(seed):
    rng = np.random.default_rng(seed)
    truth = random_truth(rng, clips=30)
    assert "agree" in refereed(random_network(rng, truth, noise=seed), truth)
