from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ablation.scoring.evaluate import evaluate
from ablation.scoring.settings import Decoding, Evaluation
from ablation.scoring.validation import selection_score
from tests.scoring.cases import events, labelled, network, random_network, random_truth


@given(st.integers(0, 10**6), st.sampled_from([1, 3, 7, 17]), st.booleans())
def test_the_majority_vote_scores_as_the_median_filter_does(seed, median, masking):
    rng = np.random.default_rng(seed)
    truth = random_truth(rng)
    raw = replace(random_network(rng, truth), clip_WK=rng.random((12, 3), np.float32))
    decoding = Decoding(weak_masking=masking, median=median, class_medians={"a": 5}, class_thresholds={"b": 0.3})
    f1 = evaluate(raw, truth, Evaluation(decoding=decoding), exact=False).overall["intersection_f1"]
    assert selection_score(raw, truth, None, None, decoding) == pytest.approx({"intersection_f1": f1, "score": f1})


@pytest.mark.parametrize("nothing", [0, np.nan])
def test_the_score_adds_weak_f1_and_a_silent_network_scores_zero(nothing):
    truth = labelled(events((0, 0, 0, 1), (0, 1, 0, 1)), classes="abc", seconds=1)
    weak, tags = network([[[0.9, 0.5, 0.9]], [[0.9, 0.1, 0.1]]]), np.array([[1, 1, 0], [0, 1, 0]], bool)
    strong = network(np.tile([1, 0, 0], (1, 10, 1)))
    expected = {"weak_f1": 1 / 3, "intersection_f1": 1 / 2, "score": 5 / 6}
    assert selection_score(strong, truth, weak, tags, Decoding()) == pytest.approx(expected)
    strong, weak = network(np.full((1, 10, 3), nothing)), network(np.full((2, 1, 3), nothing))
    assert selection_score(strong, truth, weak, tags, Decoding()) == dict.fromkeys(expected, 0)
