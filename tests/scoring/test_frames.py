from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy import ndimage
from sed_scores_eval.base_modules.io import read_sed_scores

from ablation.errors import AblationError
from ablation.scoring.detections import levels, sweep
from ablation.scoring.frames import RawScores, detect, postprocess, read_score_folder, write_clip_scores
from ablation.scoring.median import median_filter
from ablation.scoring.settings import Decoding
from tests.scoring.cases import UNFILTERED, events, labelled, network, rows_of


@pytest.mark.parametrize("length", [1, 3, 5, 7, 9, 11, 13, 49, 67, 301])
def test_the_median_filter_is_scipys(length):
    score_NT = np.random.default_rng(length).random((130, 156), np.float32)
    score_NT[3], score_NT[4] = 0.7, score_NT[4].round(1)
    expected_NT = ndimage.median_filter(score_NT, (1, length))
    assert np.array_equal(median_filter(score_NT, length), expected_NT)
    assert np.array_equal(median_filter(score_NT > 0.5, length), expected_NT > 0.5)


def test_a_filter_far_longer_than_its_clip_keeps_reflecting():
    assert median_filter(np.array([[0.1, 0.9, 0.5]]), 67).tolist() == [[0.5] * 3]


def test_an_even_filter_is_refused():
    with pytest.raises(ValidationError, match="odd"):
        Decoding(class_medians={"a": 4})


@given(st.lists(st.lists(st.integers(0, 5), min_size=30, max_size=30), min_size=1, max_size=3))
def test_a_sweep_holds_the_active_stretches_of_every_threshold_once(tracks):
    frames = postprocess(network(np.array(tracks)[..., None]), np.full(len(tracks), 3.0), "a", UNFILTERED.decoding)
    found = sweep(levels(frames.score_KF[0], np.arange(5.0)), frames.timeline, 5)
    held = list(zip(found.clip, found.onset, found.offset, strict=True))
    assert len(set(held)) == len(held)
    for point in range(5):
        stretches = [ndimage.find_objects(ndimage.label(np.array(track) > point)[0]) for track in tracks]
        expected = [(clip, part.start / 10, part.stop / 10) for clip, own in enumerate(stretches) for (part,) in own]
        assert [held[i] for i in np.flatnonzero((found.first <= point) & (point < found.stop))] == expected


def test_weak_masking_caps_frames_and_thresholds_are_strict():
    raw = replace(network([[[0.9, 0.9], [0.2, 0.5]]]), clip_WK=np.float32([[0.5, 1.0]]))
    frames = postprocess(raw, np.array([1.0]), "ab", Decoding(median=1))
    assert frames.clip(0)[1] == pytest.approx(np.array([[0.5, 0.9], [0.2, 0.5]]))
    assert rows_of(detect(frames, 0.5)) == [(0, 1, 0.0, 0.1)]
    assert rows_of(detect(frames, np.array([0.1, 0.95]))) == [(0, 0, 0.0, 0.2)]


def test_each_class_has_its_own_filter():
    raw = network(np.array([0, 0, 0, 1, 0, 0, 0])[None, :, None].repeat(2, axis=2))
    frames = postprocess(raw, np.array([1.0]), "ab", Decoding(median=3, class_medians={"b": 1, "absent": 5}))
    assert rows_of(detect(frames, 0.5)) == [(0, 1, 0.3, 0.4)]


def test_events_end_at_the_clips_real_end_and_times_come_from_samples():
    frame_WTK = np.zeros((3, 156, 1))
    frame_WTK[:2, 9:], frame_WTK[2, 100:] = 1, 1
    frames = postprocess(network(frame_WTK, 1024, 16_000), np.array([10, 4.2, 6.4]), "a", Decoding())
    assert 9 * 0.064 != 0.576
    assert rows_of(detect(frames, 0.5)) == [(0, 0, 0.576, 9.984), (1, 0, 0.576, 4.2)]


def test_a_later_window_takes_over_and_an_event_across_the_edge_stays_one():
    raw = network(np.array([[0, 0, 1, 0], [1, 1, 1, 1], [1, 0, 0, 1], [1, 1, 0, 0]])[..., None])
    raw = replace(raw, window_clip=np.array([0, 0, 0, 1]), window_start=np.array([0, 0.3, 0.7, 0]))
    frames = postprocess(raw, np.array([1.05, 0.4]), "a", UNFILTERED.decoding)
    assert rows_of(detect(frames, 0.5)) == [(0, 0, 0.2, 0.8), (0, 0, 1.0, 1.05), (1, 0, 0.0, 0.2)]
    filtered = postprocess(raw, np.array([1.05, 0.4]), "a", Decoding(median=5))
    assert filtered.clip(0)[1][:, 0].tolist() == ndimage.median_filter([0, 0, 1, 1, 1, 1, 1, 1, 0, 0, 1], 5).tolist()


def test_clip_scores_are_the_highest_over_windows():
    raw = replace(network([[[0.25, 0.5]], [[0.75, 0]], [[0, 1]]]), window_clip=np.array([0, 0, 1]))
    assert raw.clip_scores().tolist() == [[0.75, 0.5], [0, 1]]


def test_an_ensemble_is_the_mean_of_like_networks():
    mean = RawScores.mean([network([[[0.25], [1]]]), network([[[0.75], [0]]])])
    assert (mean.frame_WTK.tolist(), mean.clip_WK.tolist()) == ([[[0.5], [0.5]]], [[0.875]])
    with pytest.raises(AblationError, match="frame rate"):
        RawScores.mean([network([[[0]]]), network([[[0]]], frame_samples=2)])


def test_scores_survive_their_files(tmp_path):
    raw = network(np.random.default_rng(0).random((2, 20, 2)), 1024, 16_000)
    raw.save(tmp_path / "raw.npz")
    np.testing.assert_equal(vars(RawScores.load(tmp_path / "raw.npz")), vars(raw))

    truth = labelled(events(), 2, ['a "b", c', "Électrique"], [2, 0.5])
    frames = postprocess(raw, truth.durations, truth.classes, Decoding())
    for clip in range(2):
        write_clip_scores(tmp_path / "frames" / f"{clip}.tsv", frames, clip)
    ours, theirs = read_score_folder(tmp_path / "frames", truth), read_sed_scores(tmp_path / "frames")
    for clip in range(2):
        np.testing.assert_equal(ours.clip(clip), frames.clip(clip))
        np.testing.assert_allclose(theirs[str(clip)][list(truth.classes)], frames.clip(clip)[1], rtol=1e-12)
