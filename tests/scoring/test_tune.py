import numpy as np
import pytest

from ablation.errors import InputError
from ablation.scoring.evaluate import evaluate
from ablation.scoring.psds import THRESHOLDS
from ablation.scoring.settings import Decoding, Evaluation, Metrics
from ablation.scoring.tune import LENGTHS, tune_decoding
from tests.scoring.cases import events, labelled, network, random_network, random_truth


def mean_score(raws, truth, evaluation, decoding, metric):
    changed = evaluation.model_copy(update={"decoding": decoding})
    return np.mean([evaluate(raw, truth, changed, exact=False).overall[metric] for raw in raws])


def test_a_click_gets_a_short_filter_and_a_faint_broken_hum_a_long_one():
    truth = labelled(events((0, 0, 2.0, 2.2), (0, 1, 3, 7)), classes=["click", "hum", "absent"])
    frame_WTK = np.zeros((1, 100, 3))
    frame_WTK[0, 20:22, 0], frame_WTK[0, 30:70, 1], frame_WTK[0, 46:53, 1] = 0.9, 0.2, 0
    tuned = tune_decoding([network(frame_WTK)], truth, Evaluation(), "collar_f1")
    assert tuned.class_medians == {"click": 3, "hum": 17}
    assert tuned.class_thresholds == {"click": 0.5, "hum": 0.19}


@pytest.mark.parametrize("metric", ["psds1", "psds2_exact"])
def test_no_other_length_for_a_class_raises_the_tuned_psds(metric):
    rng = np.random.default_rng(0)
    truth = random_truth(rng, clips=60)
    raws = [random_network(rng, truth, noise=2.5) for _ in range(2)]
    evaluation = Evaluation(decoding=Decoding(median=1, threshold=0.4), metrics=Metrics(psds2={"max_efpr": 500}))
    tuned, metric = tune_decoding(raws, truth, evaluation, metric), metric.removesuffix("_exact")
    best = mean_score(raws, truth, evaluation, tuned, metric)
    assert best > mean_score(raws, truth, evaluation, evaluation.decoding, metric)
    for name in truth.classes:
        for length in LENGTHS[:7]:
            other = Decoding(class_medians=tuned.class_medians | {name: length})
            assert mean_score(raws, truth, evaluation, other, metric) <= best + 1e-9


@pytest.mark.parametrize("metric", ["collar_f1", "intersection_f1", "segment_f1"])
def test_tuning_raises_an_f1_score(metric):
    rng = np.random.default_rng(1)
    truth = random_truth(rng, clips=40)
    raws, evaluation = [random_network(rng, truth, noise=2.5)], Evaluation(decoding=Decoding(median=1))
    tuned = tune_decoding(raws, truth, evaluation, metric)
    before, after = (mean_score(raws, truth, evaluation, own, metric) for own in (evaluation.decoding, tuned))
    assert after > before + 0.05


@pytest.mark.parametrize("metric", ["collar_f1", "intersection_f1", "segment_f1"])
def test_no_other_threshold_raises_the_tuned_f1_score(metric):
    rng = np.random.default_rng(2)
    truth = random_truth(rng, clips=20)
    raws, evaluation = [random_network(rng, truth, noise=2.5) for _ in range(2)], Evaluation()
    tuned = tune_decoding(raws, truth, evaluation, metric)
    best = mean_score(raws, truth, evaluation, tuned, metric)
    for name in truth.classes:
        for threshold in THRESHOLDS[::5].tolist():
            other = tuned.model_copy(update={"class_thresholds": tuned.class_thresholds | {name: threshold}})
            assert mean_score(raws, truth, evaluation, other, metric) <= best + 1e-9


def test_an_unknown_metric_is_refused():
    with pytest.raises(InputError, match='Did you mean "psds1"'):
        tune_decoding([], labelled(events()), Evaluation(), "psds_1")
