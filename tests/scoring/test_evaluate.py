from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ablation.errors import AblationError, InputError
from ablation.scoring.evaluate import Scores, evaluate, evaluate_table, evaluate_tables
from ablation.scoring.frames import detect, postprocess
from ablation.scoring.psds import THRESHOLDS
from ablation.scoring.reference import Reference
from ablation.scoring.settings import METRIC_NAMES, Decoding, Evaluation, Metrics
from ablation.scoring.tally import bootstrap_weights
from tests.scoring.cases import UNFILTERED, events, labelled, network, random_network, random_truth, rows_of

LENIENT = Evaluation(decoding=Decoding(median=3), metrics=Metrics(psds1={"max_efpr": 500}, psds2={"max_efpr": 2000}))


def all_metrics(table, truth):
    return evaluate_table(table, truth, Metrics()).overall | evaluate_tables([table], truth, Metrics()).overall


def test_overlapping_events_of_a_class_merge_and_touching_ones_do_not():
    table = events((0, 0, 2, 5), (0, 0, 1, 3), (0, 0, 2.5, 2.7), (0, 0, 5, 6), (0, 1, 2, 4), (0, 1, 2, 4), (0, 1, 8, 8))
    merged = [(0, 0, 1, 5), (0, 0, 5, 6), (0, 1, 2, 4)]
    assert rows_of(Reference(labelled(table)).events) == merged
    assert all_metrics(events(*merged), labelled(table)) == pytest.approx(
        dict.fromkeys(["psds1", "psds2", "collar_f1", "intersection_f1", "segment_f1"], 1)
    )


def test_overlapping_detections_do_not_cover_an_event_twice():
    truth = labelled(events((0, 0, 0, 10)))
    assert all_metrics(events((0, 0, 0, 4), (0, 0, 0, 4), (0, 0, 1, 4.5)), truth)["intersection_f1"] == 0


def test_a_single_class_has_a_psds():
    scores = all_metrics(events((0, 0, 1, 2)), labelled(events((0, 0, 1, 2), (0, 0, 5, 6)), classes="a"))
    assert scores["psds1"] == scores["psds2"] == 0.5


@pytest.mark.parametrize("second_class", [[], [(0, 1, 8, 9)]], ids=["never detected", "wholly wrong"])
def test_a_class_without_a_true_positive_counts_as_zero(second_class):
    scores = all_metrics(events((0, 0, 1, 2), *second_class), labelled(events((0, 0, 1, 2), (0, 1, 4, 5))))
    assert scores["collar_f1"] == scores["intersection_f1"] == scores["segment_f1"] == 0.5


def test_no_detections_score_zero():
    truth = labelled(events((0, 0, 1, 2), (0, 1, 4, 5)))
    assert set(all_metrics(events(), truth).values()) == {0}
    scores = evaluate(network(np.zeros((1, 100, 2))), truth, Evaluation(), resamples=3, exact=False)
    assert set(scores.overall.values()) == {0}
    assert not scores.roc["psds1"].any()


def test_a_class_without_reference_events_is_left_out_and_named():
    truth = labelled(events((0, 1, 1, 2), (0, 2, 3, 3)), classes="abc")
    scores = evaluate_table(events((0, 1, 1, 2), (0, 0, 4, 5)), truth, Metrics())
    assert (scores.left_out, scores.by_class["collar_f1"], scores.overall["collar_f1"]) == (("a", "c"), {"b": 1}, 1)


def test_clips_without_events_count_toward_the_false_positive_rate():
    truth = labelled(events((0, 0, 1, 2)), clips=9, classes="a")
    scores = evaluate_tables([events((0, 0, 1, 2), (5, 0, 1, 2))], truth, Metrics())
    assert scores.overall["psds1"] == pytest.approx(0.6)  # one false positive in 90 s is 40 an hour
    assert scores.roc["psds1"].tolist() == [0] * 40 + [1] * 61


def test_a_detection_wholly_past_the_end_is_no_false_positive():
    truth = labelled(events((0, 0, 1, 2)), classes="a", seconds=5)
    assert all_metrics(events((0, 0, 1, 2), (0, 0, 5, 6)), truth)["intersection_f1"] == 1
    assert all_metrics(events((0, 0, 1, 2), (0, 0, 4.9, 6)), truth)["intersection_f1"] == pytest.approx(2 / 3)


def test_collar_matching_is_optimal_where_greedy_is_not():
    truth = labelled(events((0, 0, 1.0, 1.1), (0, 0, 1.2, 1.3)), classes="a")
    assert all_metrics(events((0, 0, 1.1, 1.2), (0, 0, 0.9, 1.0)), truth)["collar_f1"] == 1


def test_classes_with_equal_curves_have_no_deviation():
    true = [(0, label, start, start + 0.5) for label in range(7) for start in range(9)]
    tables = [events(*(row for row in true if row[2] < found)) for found in (1, 4, 7)]
    scores = evaluate_tables(tables, labelled(events(*true), classes="abcdefg"), Metrics())
    assert scores.overall["psds1"] == pytest.approx(7 / 9, abs=1e-14)


@given(st.integers(0, 10**6))
def test_frame_scores_score_as_their_tables_at_every_threshold_do(seed):
    rng = np.random.default_rng(seed)
    truth = random_truth(rng, clips=20)
    raw = random_network(rng, truth)
    raw = network(raw.frame_WTK.round(1))
    frames = postprocess(raw, truth.durations, truth.classes, LENIENT.decoding)
    scores = evaluate(raw, truth, LENIENT).overall
    for suffix, thresholds in (("", THRESHOLDS), ("_exact", [-1, *np.unique(frames.score_KF)])):
        tables = evaluate_tables([detect(frames, threshold) for threshold in thresholds], truth, LENIENT.metrics)
        assert {name: scores[name + suffix] for name in tables.overall} == pytest.approx(tables.overall, abs=1e-12)
    assert evaluate_table(detect(frames, 0.5), truth, LENIENT.metrics).overall.items() <= scores.items()


def test_a_resample_scores_as_the_set_of_its_drawn_clips_does():
    rng = np.random.default_rng(1)
    truth = random_truth(rng, clips=7)
    raw = random_network(rng, truth)
    resampled, lost_a_class = evaluate(raw, truth, LENIENT, resamples=20).resampled, False
    assert set(resampled) == {name for name in METRIC_NAMES if "exact" not in name}
    for index, weight_C in enumerate(bootstrap_weights(7, 20).T):
        drawn = np.repeat(np.arange(7), weight_C.astype(int))
        rows = [(new, *row[1:]) for new, old in enumerate(drawn) for row in rows_of(truth.events) if row[0] == old]
        copy = replace(truth, durations=truth.durations[drawn], events=events(*rows))
        scores = evaluate(raw.take(drawn, np.arange(3)), copy, LENIENT, exact=False)
        assert {name: values[index] for name, values in resampled.items()} == pytest.approx(scores.overall, abs=1e-9)
        lost_a_class |= bool(scores.left_out)
    assert lost_a_class


def test_asking_for_more_resamples_keeps_the_first_ones():
    assert np.array_equal(bootstrap_weights(50, 8)[:, :3], bootstrap_weights(50, 3))


def test_scores_survive_a_file(tmp_path):
    rng = np.random.default_rng(0)
    truth = replace(random_truth(rng), classes=("<script>", "a_b & 50%", "Électrique", "=1+1"))
    scores = evaluate(random_network(rng, truth), truth, LENIENT, resamples=5)
    scores.save(tmp_path / "scores.json")
    np.testing.assert_equal(vars(Scores.load(tmp_path / "scores.json")), vars(scores))
    assert scores.left_out == ("=1+1",)


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(AblationError, match="NaN"):
        evaluate(network(np.full((1, 9, 2), np.nan)), labelled(events((0, 0, 0, 1))), UNFILTERED)
    with pytest.raises(InputError, match="no event"):
        evaluate(network(np.zeros((1, 9, 2))), labelled(events()), UNFILTERED)


def test_a_partly_given_second_scenario_keeps_its_own_defaults():
    assert Metrics(psds2={"alpha_ct": 0.45}).psds2.dtc == 0.1
