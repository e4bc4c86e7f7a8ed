import shutil
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import resample_poly

from ablation.data.audio import read_audio
from ablation.data.features import cut_windows
from ablation.data.inventory import audio_files
from ablation.data.settings import Features
from ablation.errors import InputError
from ablation.scoring.frames import RawScores, detect, postprocess
from ablation.scoring.settings import Decoding
from ablation.training.overlap import Overlap
from ablation.workflows.choice import Wish
from ablation.workflows.observer import Observer
from ablation.workflows.predict import find_detector, from_study, reported_predictions
from ablation.workflows.prediction_files import Destination
from ablation.workflows.recordings import find_recordings
from ablation.workflows.score import score
from tests.workflows.trained_study import command, trained_in

F1 = ("collar_f1", "intersection_f1", "segment_f1", "class_collar_f1")
PSDS = ("psds1", "psds2", "psds1_exact", "psds2_exact")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return trained_in(tmp_path_factory.getbasetemp())


def clips_of(folder):
    return find_recordings([folder], pytest.fail)


def write(trained, folder, detector, recordings, *, pictures=None, **options):
    destination = Destination(folder / "events.tsv", folder / "scores", pictures, Observer())
    destination.check()
    return destination.write(detector, recordings, trained.predicted(detector, recordings, **options))


def assert_reproduces(reported, reference, table, scores):
    assert reported["psds2"] > 0 or reported["variant"] == "mine"  # whose windows are too short to learn much
    assert reported["segment_f1"] > 0
    for predicted, metrics in ((table, F1), (scores, PSDS)):
        found = score(*reference, predicted)
        for metric in metrics:
            assert found[metric] == pytest.approx(reported[metric], abs=1e-12), metric


@pytest.mark.parametrize(
    ("wish", "overlap"),
    [(("plain", 1, "student"), True), (("both seeds", 0, "teacher"), True), (("mine", 0, "student"), False)],
)
def test_predicting_the_test_clips_reproduces_the_report(trained, tmp_path, wish, overlap):
    write(trained, tmp_path, trained.detector(*wish), clips_of(trained.audio), overlap=overlap)
    assert_reproduces(trained.reported(*wish), trained.reference, tmp_path / "events.tsv", tmp_path / "scores")


def test_consecutive_windows_give_a_long_test_clip_the_scores_that_its_run_stored(trained):
    choice, recordings = from_study(trained.request, Wish("mine")), clips_of(trained.audio)
    fresh, overlapped = (trained.predicted(choice.detector, recordings, overlap=flag) for flag in (False, True))
    for stored, own in zip(reported_predictions(choice), fresh, strict=True):
        assert own.scores.timeline.offset_F.tolist() == stored.scores.timeline.offset_F.tolist()
        assert own.scores.score_KF == pytest.approx(stored.scores.score_KF, abs=1e-5)
    assert not np.allclose(fresh[0].scores.score_KF[:, :14], overlapped[0].scores.score_KF[:, :14], atol=1e-4)


def test_as_reported_brings_its_labels_and_holds_for_long_clips(trained, tmp_path):
    wish = ["--variant", "mine", "--seed", 1, "--network", "teacher"]
    done = command(tmp_path, "predict", trained.study, "--as-reported", "--scores", "scores", *wish, *trained.flags)
    assert done.returncode == 0, done.stderr
    reference = tmp_path / "events.truth.tsv", tmp_path / "events.durations.tsv"
    assert_reproduces(trained.reported("mine", 1, "teacher"), reference, tmp_path / "events.tsv", tmp_path / "scores")


@pytest.mark.parametrize("variant", ["plain", "mine", "both seeds"])
def test_the_network_is_chosen_by_the_primary_metric_on_validation_clips(trained, variant):
    rows = [row for row in trained.results["validation"] if row["variant"] == variant]
    assert len({row["psds2"] for row in rows}) > 1 or variant != "plain"
    best = max(rows, key=lambda row: row["psds2"])
    chosen = trained.detector(variant).provenance
    assert (chosen["seed"], chosen["network"]) == (best["seed"], best["network"])


@pytest.mark.parametrize(
    ("wish", "overrides", "message"),
    [
        (Wish("plane"), (), 'Did you mean "plain"'),
        (Wish(seed=7), (), "has the seeds 0, 1"),
        (Wish(network="techer"), (), 'Did you mean "teacher"'),
        (Wish(), ("training.epochs=4",), "no finished run"),
    ],
)
def test_a_network_that_does_not_exist_is_refused(trained, wish, overrides, message):
    with pytest.raises(InputError, match=message):
        find_detector(replace(trained.request, overrides=overrides), wish)


def test_a_clip_does_not_depend_on_the_other_files(trained):
    detector, recordings = trained.detector("mine"), clips_of(trained.audio)
    together = {own.clip: own.scores.score_KF.tobytes() for own in trained.predicted(detector, recordings)}
    assert len(set(together.values())) == len(recordings)
    for names in (list(recordings)[3:4], list(recordings)[::-2]):
        for own in trained.predicted(detector, {name: recordings[name] for name in names}):
            assert own.scores.score_KF.tobytes() == together[own.clip]


def test_the_official_tools_read_the_outputs_as_they_are(trained, tmp_path):
    detector = trained.detector("plain", 1, "student")
    write(trained, tmp_path, detector, clips_of(trained.audio))
    reported, (truth, durations) = trained.reported("plain", 1, "student"), trained.reference
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import sed_eval
        from psds_eval import PSDSEval
        from sed_scores_eval import intersection_based

        true, found = (sed_eval.io.load_event_list(str(path)) for path in (truth, tmp_path / "events.tsv"))
        segments = sed_eval.sound_event.SegmentBasedMetrics(list(detector.classes))
        for clip in true.unique_files:
            segments.evaluate(
                [own for own in true.filter(filename=clip) if own.event_label], found.filter(filename=clip)
            )
        tables = [pd.read_csv(path, sep="\t") for path in (truth, durations, tmp_path / "events.tsv")]
        by_class = PSDSEval(ground_truth=tables[0], metadata=tables[1]).compute_macro_f_score(tables[2])[1]
        exact, *_ = intersection_based.psds(
            tmp_path / "scores", truth, durations, dtc_threshold=0.1, gtc_threshold=0.1, cttc_threshold=0.3,
            alpha_ct=0.5, alpha_st=1, max_efpr=100,
        )  # fmt: skip
    by_segment = [segments.class_wise_f_measure(label)["f_measure"] for label in detector.classes]
    assert np.nan_to_num(by_segment).mean() == pytest.approx(reported["segment_f1"])
    assert np.nan_to_num(list(by_class.values())).mean() == pytest.approx(reported["intersection_f1"])
    assert exact == pytest.approx(reported["psds2_exact"])


def test_a_table_without_events_scores_zero(trained, tmp_path):
    deaf = replace(trained.detector(), decoding=Decoding(threshold=1))
    written = write(trained, tmp_path, deaf, clips_of(trained.audio))
    assert (written.clips, written.silent, written.events) == (12, 12, 0)
    assert score(*trained.reference, tmp_path / "events.tsv")["segment_f1"] == 0


@given(st.integers(1, 400), st.integers(1, 70), st.integers(9, 12))
def test_each_frame_comes_from_a_window_with_context(samples, block, output_frames):
    features, frame = Features.model_construct(sample_rate=10, clip_seconds=4, hop=2), 4
    overlap, audio = Overlap(features, frame, output_frames), np.arange(samples, dtype=np.float32)
    windows = np.stack(
        list(cut_windows(np.split(audio, range(block, samples, block)), overlap.features, overlap.stride))
    )
    # A network that reports each frame's first sample, and its place in the window.
    heard_WT = np.pad(windows, ((0, 0), (0, 8)))[:, ::frame][:, :output_frames]
    frame_WTK = np.stack([heard_WT, np.broadcast_to(np.arange(output_frames), heard_WT.shape)], axis=2)
    raw = RawScores(frame_WTK, frame_WTK.max(1), np.zeros(len(windows), int), np.zeros(len(windows)), frame, 10)
    first_F, place_F = overlap.joined(raw, Decoding(weak_masking=False)).frame_WTK[0].T
    covered = min(len(audio[:-1:frame]), len(first_F))
    assert covered >= samples // frame - (output_frames < 10)
    assert first_F[:covered].tolist() == audio[::frame][:covered].tolist()
    inner_F = place_F[2 : max(2, len(place_F) - 5)]
    assert ((inner_F >= 2) & (inner_F <= 7)).all()


def test_an_event_across_edges_stays_one_though_windows_are_deaf_at_theirs():
    frame_WTK = np.tile(np.float32([0, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0])[:, None], (6, 1, 2))
    clip_WK = np.float32([[1, 1]] * 3 + [[1, 0.1]] * 3)
    raw, decoding = RawScores(frame_WTK, clip_WK, np.zeros(6, int), np.arange(6) * 5.0, 10, 10), Decoding(median=1)
    joined = Overlap(Features.model_construct(sample_rate=10, hop=5), 10, 10).joined(raw, decoding)
    events = detect(postprocess(joined, np.array([35.0]), ["a", "b"], decoding), 0.5)
    assert list(zip(events.label, events.onset, events.offset, strict=True)) == [(0, 1, 34), (1, 1, 17)]


def test_a_long_recording_is_heard_as_its_windows_are_alone(trained, tmp_path):
    detector = replace(trained.detector(), decoding=Decoding(median=1))
    samples = np.concatenate([read_audio(path, 16000) for path in clips_of(trained.audio).values()] * 3)
    frame, step = 2048, 7  # a window has 15 frames, and gives those from 4 to 10
    start = 70 * step  # past the first minute, which is read first
    soundfile.write(tmp_path / "long.wav", samples, 16000, "FLOAT")
    soundfile.write(tmp_path / "part.wav", samples[start * frame :][:32000], 16000, "FLOAT")
    long, part = trained.predicted(detector, clips_of(tmp_path))
    assert long.scores.timeline.offset_F[-1] == pytest.approx(72, abs=0.23)
    assert long.scores.score_KF[:, start + 4 : start + 11] == pytest.approx(part.scores.score_KF[:, 4:11], abs=1e-5)


def test_rate_channels_and_length_are_free(trained, tmp_path):
    samples = read_audio(next(iter(clips_of(trained.audio).values())), 16000)
    soundfile.write(tmp_path / "a.wav", samples, 16000)
    soundfile.write(tmp_path / "b.flac", np.outer(resample_poly(samples, 3, 1), [0.9, 0.3, 0.6]), 48000)
    soundfile.write(tmp_path / "c.wav", [0.0], 8000)
    plain, converted, instant = trained.predicted(trained.detector(), clips_of(tmp_path))
    assert converted.scores.score_KF == pytest.approx(plain.scores.score_KF, abs=0.05)
    assert instant.scores.timeline.offset_F.tolist() == [1 / 8000]


def test_an_unreadable_file_is_named_and_the_others_are_predicted(trained, tmp_path):
    folder = shutil.copytree(trained.audio, tmp_path / "audio")
    first = min(folder.iterdir())
    (folder / "a cut.wav").write_bytes(first.read_bytes()[:30000])
    (folder / "text.ogg").write_text("not audio")
    done = command(tmp_path, "predict", trained.study, "audio", "absent.wav", "--scores", "scores", *trained.flags)
    assert done.returncode == 2
    for words in ("a cut.wav", "text.ogg", "absent.wav", "Not predicted: 3", "demo network", "the best of 4"):
        assert words in done.stderr
    assert "Traceback" not in done.stderr
    chosen = trained.detector().provenance
    reported = trained.reported("plain", chosen["seed"], chosen["network"])
    assert_reproduces(reported, trained.reference, tmp_path / "events.tsv", tmp_path / "scores")


def test_equal_names_stay_distinct(tmp_path):
    for name in ("day/a.wav", "day/roof/a.wav", "day/b.wav", "night/a.wav", "other/c.wav", "other/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def names(*given):
        return list(find_recordings([tmp_path / path for path in given], pytest.fail))

    assert names("day", "day/b.wav", "night/../day") == ["a.wav", "b.wav", "roof/a.wav"]
    assert names("day", "night", "other") == ["day/a.wav", "day/b.wav", "day/roof/a.wav", "night/a.wav", "c.wav"]
    assert names("day/roof/a.wav", "night/a.wav") == ["roof/a.wav", "night/a.wav"]


def test_scores_and_pictures_keep_clips_of_one_stem_apart(trained, tmp_path):
    (folder := tmp_path / "audio").mkdir()
    samples = read_audio(next(iter(audio_files(trained.audio).values())), 16000)
    soundfile.write(folder / "a.wav", samples, 16000)
    soundfile.write(folder / "a.flac", np.tile(samples, 40), 16000)
    write(trained, tmp_path, trained.detector(), clips_of(folder), pictures=tmp_path / "pictures")
    assert sorted(path.name for path in (tmp_path / "scores").iterdir()) == ["a.flac.tsv", "a.wav.tsv"]
    for name in ("a.wav.png", "a.flac.png"):
        assert (tmp_path / "pictures" / name).read_bytes().startswith(b"\x89PNG")


def test_files_of_the_users_are_neither_lost_nor_mixed_in(trained, tmp_path):
    (tmp_path / "events.tsv").write_text("my labels")
    detector, recordings = trained.detector(), clips_of(trained.audio)
    write(trained, tmp_path, detector, recordings)
    assert [path.read_text() for path in tmp_path.glob("events.tsv.before-*")] == ["my labels"]
    with pytest.raises(InputError, match="not empty"):
        write(trained, tmp_path, detector, recordings)
    with pytest.raises(InputError, match="taken for a clip's scores"):
        Destination(tmp_path / "new/events.tsv", tmp_path / "new", None, Observer()).check()
