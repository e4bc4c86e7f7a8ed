import json

import numpy as np
import pytest
from sed_scores_eval.base_modules.io import write_sed_scores

from ablation.errors import InputError
from ablation.scoring.settings import METRIC_NAMES, Metrics
from ablation.workflows.score import score

HEADER = "filename\tonset\toffset\tevent_label\n"


@pytest.fixture
def desed(reference_data):
    folder = reference_data / "desed_validation"
    return folder / "validation.tsv", folder / "validation_durations.tsv", folder


@pytest.fixture
def labels(tmp_path):
    (tmp_path / "truth.tsv").write_text(HEADER + "a.1.wav\t1\t2\tDog\nb.wav\t0\t3\tSpeech\nc.wav\t\t\t\n")
    (tmp_path / "durations.tsv").write_text("filename\tduration\na.1.wav\t3\nb.wav\t3\nc.wav\t3\n")
    return tmp_path / "truth.tsv", tmp_path / "durations.tsv"


@pytest.fixture
def frame_folder(tmp_path):
    (tmp_path / "frames").mkdir()
    for name, active in {"a.1": (1, 2), "b": (slice(None), 0), "c": (0, 1)}.items():
        score_TK, path = np.full((3, 3), 0.005), tmp_path / "frames" / f"{name}.tsv"
        score_TK[active] = 0.8
        write_sed_scores(score_TK, path, timestamps=np.arange(4.0), event_classes=["Speech", "Owl", "Dog"])
    return tmp_path / "frames"


def test_desed_scores_are_those_of_the_official_tools(desed):
    *labels, folder = desed
    scores = score(*labels, folder / "detections") | score(*labels, folder / "detections_0.5.csv")
    for key, value in json.loads((folder / "expected.json").read_text()).items():
        assert scores[key] == pytest.approx(value, abs=1e-12)


def test_alpha_ct_of_045_gives_the_psds2_once_published(desed):
    *labels, folder = desed
    assert round(score(*labels, folder / "detections", Metrics(psds2={"alpha_ct": 0.45}))["psds2"], 3) == 0.533


def test_frame_scores_give_every_metric(labels, frame_folder):
    scores = json.loads(json.dumps(score(*labels, frame_folder)))
    assert [scores[name] for name in METRIC_NAMES] == [1] * 7
    assert (scores["class_collar_f1"], scores["left_out"]) == ({"Dog": 1, "Speech": 1}, ["Owl"])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("b.tsv", None, r"no b\.tsv"),
        ("z.tsv", "onset\toffset\tDog\n", r"z\.tsv: the reference labels have no such clip"),
        ("b.tsv", "onset\toffset\tDog\tspeech\tOwl\n0\t1\t0\t0\t0\n", 'b.tsv: no column .* "Speech"'),
        ("b.tsv", "onset\toffset\tDog\tSpeech\tOwl\n", "no frames"),
        ("b.tsv", "onset\toffset\tDog\tSpeech\tOwl\tCat\n0\t1\t0\t0\t0\t0\n", 'no class "Cat"'),
        ("b.tsv", "onset\toffset\tDog\tSpeech\tOwl\n0\t1\tnan\t0\t0\n", "b.tsv:2: Dog"),
        ("b.tsv", "onset\toffset\tDog\tSpeech\tOwl\n0\t1\t0\t0\t0\n2\t3\t0\t0\t0\n", "b.tsv:3: frames must"),
    ],
)
def test_faulty_frame_scores_are_refused(labels, frame_folder, name, text, message):
    (frame_folder / name).unlink(missing_ok=True)
    if text:
        (frame_folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        score(*labels, frame_folder)


def test_a_class_that_the_clips_lack_is_left_out_but_a_slip_is_refused(labels, tmp_path):
    table = tmp_path / "found.tsv"
    table.write_text(HEADER + "a.1.wav\t1\t2\tDog\nc.wav\t0\t3\tOwl\n")
    scores = score(*labels, table)
    assert (scores["collar_f1"], scores["left_out"]) == (0.5, ["Owl"])
    table.write_text(HEADER + "a.1.wav\t1\t2\tDog\nb.wav\t0\t3\tSpeach\n")
    with pytest.raises(InputError, match='Did you mean "Speech"'):
        score(*labels, table)


def test_an_empty_table_scores_zero_and_an_empty_folder_is_refused(labels, tmp_path):
    (tmp_path / "tables").mkdir()
    with pytest.raises(InputError, match="holds no"):
        score(*labels, tmp_path / "tables")
    (tmp_path / "tables" / "0.9.tsv").write_text(HEADER)
    assert score(*labels, tmp_path / "tables")["psds1"] == score(*labels, tmp_path / "tables/0.9.tsv")["collar_f1"] == 0
