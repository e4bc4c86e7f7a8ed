import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from ablation.errors import AblationError, InputError
from ablation.files import digest
from ablation.workflows.choice import Wish
from ablation.workflows.export import read_export, write_export
from ablation.workflows.predict import find_detector
from ablation.workflows.recordings import find_recordings
from ablation.workflows.workspace import Request
from tests.workflows.trained_study import command, trained_in


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return trained_in(tmp_path_factory.getbasetemp())


@pytest.fixture
def exported(trained, tmp_path):
    write_export(trained.detector(), tmp_path / "net")
    return tmp_path / "net"


def edit(folder, change):
    manifest = json.loads((folder / "network.json").read_text())
    change(manifest)
    (folder / "network.json").write_text(json.dumps(manifest))


def test_an_export_with_its_own_module_predicts_the_same_elsewhere(trained, tmp_path):
    done = command(tmp_path, "export", trained.study, "first", "--variant", "mine", *trained.flags)
    assert done.returncode == 0, done.stderr
    options = ["--variant", "mine", "--scores", "scores", *trained.flags]
    assert command(tmp_path, "predict", trained.study, trained.audio, *options).returncode == 0

    fresh = tmp_path / "fresh"
    shutil.copytree(trained.audio, fresh / "audio")
    (tmp_path / "first").rename(fresh / "net")
    assert str(trained.folder) not in (fresh / "net/network.json").read_text()
    away = trained.folder.rename(trained.folder.with_name("out of reach"))
    try:
        done = command(fresh, "predict", "net", "audio", "--scores", "scores", "--trust-code")
    finally:
        away.rename(trained.folder)
    assert done.returncode == 0, done.stderr
    assert "demo network" in done.stderr
    assert sorted(path.name for path in fresh.iterdir()) == ["audio", "events.tsv", "net", "scores"]
    files = [Path("events.tsv"), *(path.relative_to(tmp_path) for path in (tmp_path / "scores").iterdir())]
    assert len(files) == 13
    for file in files:
        assert (fresh / file).read_bytes() == (tmp_path / file).read_bytes()


def test_an_ensemble_survives_the_export(trained, tmp_path):
    detector, recordings = trained.detector("both seeds"), find_recordings([trained.audio], pytest.fail)
    write_export(detector, tmp_path)
    loaded = read_export(tmp_path)
    assert (len(loaded.members), loaded.decoding) == (4, detector.decoding)
    for before, after in zip(*(trained.predicted(own, recordings) for own in (detector, loaded)), strict=True):
        assert (before.scores.score_KF.tobytes(), before.events) == (after.scores.score_KF.tobytes(), after.events)


def test_code_needs_trust_whether_it_is_carried_or_only_named(trained, tmp_path):
    write_export(trained.detector("mine"), tmp_path)
    with pytest.raises(InputError, match=r"modules/channel_gate\.py.*--trust-code"):
        read_export(tmp_path)
    edit(tmp_path, lambda manifest: manifest.update(modules={}))
    with pytest.raises(InputError, match=r"channel_gate:Gate.*--trust-code"):
        read_export(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format=2, more=1), "newer release"),
        (lambda manifest: manifest.pop("kind"), "not written by"),
        (lambda manifest: manifest["decoding"].update(median=4), "decoding.median.*odd"),
        (lambda manifest: manifest["members"][0]["weights"].update(path="../1.pt"), "members.0.weights.path"),
        (lambda manifest: manifest["classes"].pop(), "does not fit"),
    ],
)
def test_a_wrong_manifest_is_explained(trained, exported, change, message):
    edit(exported, change)
    with pytest.raises(InputError, match=message):
        trained.predicted(read_export(exported), {})


@pytest.mark.parametrize("name", ["network.json", "weights/1.pt"])
def test_a_damaged_or_missing_file_is_named(exported, name):
    (exported / name).write_bytes((exported / name).read_bytes()[:-100])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        read_export(exported)
    (exported / name).unlink()
    with pytest.raises(InputError, match=f"has no {name}|{name} is missing"):
        read_export(exported)


def test_weights_hold_tensors_and_no_other_objects(trained, exported):
    weights = exported / "weights/1.pt"
    torch.save({"settings": Wish()}, weights)
    edit(exported, lambda manifest: manifest["members"][0]["weights"].update(digest=digest(weights.read_bytes())))
    with pytest.raises(AblationError, match="damaged"):
        trained.predicted(read_export(exported), {})


def test_an_export_overwrites_nothing(trained, exported):
    before = (exported / "network.json").read_bytes()
    with pytest.raises(InputError, match="not empty"):
        write_export(trained.detector("both seeds"), exported)
    with pytest.raises(InputError, match="is a file"):
        write_export(trained.detector(), exported / "network.json/below")
    assert (exported / "network.json").read_bytes() == before


def test_a_studys_options_are_not_ignored_for_an_export(exported):
    with pytest.raises(InputError, match="Leave out --seed, --set"):
        find_detector(Request(exported, overrides=["runs=1"]), Wish(seed=0))


def test_changed_model_code_is_mentioned(exported):
    detector = replace(read_export(exported), code=({"models/crnn.py": "other", "training/loop.py": "other"},))
    assert detector.notes()[-1].endswith("may too: models/crnn.py.")
