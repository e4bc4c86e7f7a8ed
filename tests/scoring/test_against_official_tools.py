import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sed_scores_eval.base_modules.scores import create_score_dataframe
from sed_scores_eval.intersection_based import psds as exact_psds

from ablation.scoring import official
from ablation.scoring.evaluate import evaluate, evaluate_table, evaluate_tables
from ablation.scoring.frames import postprocess
from ablation.scoring.settings import Decoding, Evaluation, Intersection, Metrics
from tests.scoring.cases import events, grid_events, labelled, random_network, random_truth, rows_of

seeds = st.integers(0, 10**6)
criteria = st.sampled_from([0.1, 0.25, 0.3, 0.5, 0.7, 1.0])
# These few clips last under a minute, so one false positive is about 90 an hour.
scenarios = st.fixed_dictionaries(
    {
        "dtc": criteria,
        "gtc": criteria,
        "cttc": criteria,
        "alpha_ct": st.sampled_from([0.5, 0.0, 1.0]),
        "alpha_st": st.sampled_from([1.0, 0.0, 0.5]),
        "max_efpr": st.sampled_from([3000.0, 300.0, 1e5]),
    }
)


def by_class(scores, metric):
    return pytest.approx(list(scores.by_class[metric].values()), abs=1e-12)


@given(seeds, scenarios)
def test_psds_of_tables_is_that_of_psds_eval(seed, scenario):
    rng, metrics = np.random.default_rng(seed), Metrics(psds1=scenario)
    truth = random_truth(rng)
    tables = [grid_events(rng, 12, 3, most=most) for most in (0, 1, 3, 8)]
    tables.append(truth.events.take(rng.random(len(truth.events)) < 0.3))
    scores = evaluate_tables(tables, truth, metrics)
    overall, classes = official.psds(tables, truth.events, truth.durations, metrics.psds1)
    assert scores.overall["psds1"] == pytest.approx(overall, abs=1e-9)
    assert list(classes) == by_class(scores, "psds1")


@given(seeds, criteria, criteria, st.sampled_from([0.2, 0.5, 1.0]), st.sampled_from([1.0, 0.1, 0.3]))
def test_f1_of_a_table_is_that_of_the_official_tools(seed, dtc, gtc, collar, segment):
    rng = np.random.default_rng(seed)
    truth, table = labelled(grid_events(rng, 8, 2, most=8), 8, seconds=3.5), grid_events(rng, 8, 2, most=10)
    metrics = Metrics(intersection={"dtc": dtc, "gtc": gtc}, collar={"seconds": collar}, segment={"seconds": segment})
    theirs = official.intersection_f1(table, truth.events, truth.durations, metrics.intersection)
    assert list(theirs) == by_class(evaluate_table(table, truth, metrics), "intersection_f1")

    # sed_eval also takes rows that overlap, repeat or have no length, in any order.
    table = events(*rows_of(table), *rows_of(grid_events(rng, 8, 2)), *rows_of(table)[:3], (0, 0, 1.25, 1.25))
    scores = evaluate_table(table, truth, metrics)
    collar_K, segment_K = official.collar_and_segment_f1(table, truth.events, metrics)
    assert list(collar_K) == by_class(scores, "collar_f1")
    assert list(segment_K) == by_class(scores, "segment_f1")


@pytest.mark.parametrize("criterion", ["dtc", "gtc"])
def test_sums_of_many_shares_that_tie_round_as_in_psds_eval(criterion):
    """Each class has a whole of 3 s, half of it covered by pieces. Rounding alone decides, and goes both ways."""
    rng, classes = np.random.default_rng(0), 40
    whole = events(*((0, label, 0.1, 3.1) for label in range(classes)))
    starts = [(label, start) for label in range(classes) for start in np.sort(rng.choice(10, 5, replace=False))]
    pieces = events(*((0, label, (3 * start + 1) / 10, (3 * start + 4) / 10) for label, start in starts))
    found, true = (whole, pieces) if criterion == "dtc" else (pieces, whole)
    truth = labelled(true, classes=map(str, range(classes)))
    theirs = official.intersection_f1(found, true, truth.durations, Intersection())
    assert set(theirs) == {0, 1}
    assert list(theirs) == by_class(evaluate_table(found, truth, Metrics()), "intersection_f1")


@settings(max_examples=20)
@given(seeds, scenarios, st.sampled_from([1, 5]), st.booleans())
def test_exact_psds_is_that_of_sed_scores_eval(seed, scenario, median, coarse):
    rng = np.random.default_rng(seed)
    truth = random_truth(rng, clips=30, on_grid=False)
    raw = random_network(rng, truth)
    if coarse:
        raw.frame_WTK[:] = raw.frame_WTK.round(1)
    evaluation = Evaluation(decoding=Decoding(median=median), metrics=Metrics(psds1=scenario))
    frames = postprocess(raw, truth.durations, truth.classes, evaluation.decoding)
    tables, labels = {}, {name: [] for name in truth.clips}
    for clip, name in enumerate(truth.clips):
        edges, score_TK = frames.clip(clip)
        tables[name] = create_score_dataframe(score_TK, edges, list(truth.classes))
    for clip, label, onset, offset in rows_of(truth.events):
        labels[truth.clips[clip]].append((onset, offset, truth.classes[label]))
    overall, classes, *_ = exact_psds(
        tables,
        labels,
        dict(zip(truth.clips, truth.durations, strict=True)),
        dtc_threshold=scenario["dtc"],
        gtc_threshold=scenario["gtc"],
        cttc_threshold=scenario["cttc"] if scenario["alpha_ct"] else None,
        **{key: scenario[key] for key in ("alpha_ct", "alpha_st", "max_efpr")},
    )
    scores = evaluate(raw, truth, evaluation)
    assert scores.overall["psds1_exact"] == pytest.approx(overall, abs=1e-9)
    assert scores.by_class["psds1_exact"] == pytest.approx(classes, abs=1e-9)
