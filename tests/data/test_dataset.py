import errno
import os
import shutil

import numpy as np
import pytest

from ablation.data import cache
from ablation.data.audio import read_audio
from ablation.data.dataset import Dataset, feature_notes, prepare
from ablation.data.features import linear_mel
from ablation.data.settings import Features
from ablation.errors import AblationError, InputError

FEATURES = Features(clip_seconds=0.5, n_fft=256, hop=100, mels=16)


def assert_features_are_of_the_audio(dataset, selection):
    for name, part in selection.parts.items():
        windows = getattr(dataset, name)
        assert sorted(set(windows.window_clip)) == list(range(len(part)))
        backwards = np.arange(len(windows))[::-1]
        for index, mel in zip(backwards, windows.read(backwards), strict=True):
            samples = np.pad(read_audio(part.paths[windows.window_clip[index]], 16_000), (0, 8000))
            window = samples[round(windows.window_start[index] * 16_000) :][:8000]
            np.testing.assert_array_equal(mel, linear_mel(window[None], dataset.features)[0])


def computed(corpus, features=FEATURES, **settings):
    """How many clips had to be computed, after checking all."""
    calls, selection = [], corpus.select(**settings)
    folder = prepare(selection, features, corpus.cache, lambda *call: calls.append(call))
    assert_features_are_of_the_audio(Dataset.load(folder), selection)
    assert [call[1:] for call in calls] == [(done + 1, len(calls)) for done in range(len(calls))]
    return len(calls)


def test_a_worker_gets_windows_and_labels_from_the_cache_alone(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_SHARD_BYTES", 5 * cache.window_bytes(FEATURES))
    corpus.add("strong", "long.flac", seconds=1.7, rate=44_100)
    corpus.add("test", "short.ogg", seconds=0.45)
    selection = corpus.select()
    folder = prepare(selection, FEATURES, corpus.cache)
    moved = corpus.cache.rename(tmp_path / "elsewhere") / folder.relative_to(corpus.cache)
    assert_features_are_of_the_audio(Dataset.load(moved), selection)
    shutil.rmtree(corpus.root)
    dataset = Dataset.load(moved)
    long = dataset.strong.window_clip == selection.strong.clips.index("long.flac")
    assert dataset.strong.window_start[long].tolist() == [0, 0.5, 1, 1.5]
    np.testing.assert_equal(vars(dataset.strong.truth.events), vars(selection.strong.events))
    np.testing.assert_equal(dataset.weak.tags, selection.weak.tags)
    assert (dataset.test.truth, dataset.test.tags) == (None, None)
    assert (dataset.classes, dataset.test.audio_digest) == (("Cat", "Dog"), selection.test.audio_digest)


def test_absent_parts_have_no_windows(build):
    corpus = build().fill(strong=10)
    dataset = Dataset.load(prepare(corpus.select(), FEATURES, corpus.cache))
    assert (len(dataset.weak), dataset.weak.tags.shape, dataset.unlabelled.read([]).shape) == (0, (0, 2), (0, 81, 16))


def test_only_what_is_new_is_computed(corpus):
    assert computed(corpus) == 32
    corpus.table("strong").write_text(corpus.table("strong").read_text().replace("0.1\t", "0.15\t"))
    assert computed(corpus, split_seed=3) == 0
    assert set(Dataset.load(prepare(corpus.select(), FEATURES, corpus.cache)).strong.truth.events.onset) == {0.15}
    assert computed(corpus.fill(public=2), test="public") == 2
    corpus.sound(corpus.folder("weak") / "3.wav", "changed")
    assert computed(corpus) == 1
    assert computed(corpus, FEATURES.model_copy(update={"peak_normalise": False})) == 32


def test_a_damaged_cache_is_computed_again(corpus):
    folder = prepare(corpus.select(), FEATURES, corpus.cache)
    os.truncate(next(corpus.cache.rglob("*.f32")), 1000)
    with pytest.raises(AblationError, match="cache is incomplete"):
        Dataset.load(folder)
    assert computed(corpus) == 32


def test_audio_that_changes_after_the_check_is_not_cached(corpus):
    selection = corpus.select()
    corpus.sound(corpus.folder("weak") / "3.wav", "changed")
    with pytest.raises(InputError, match=r"3\.wav: the file changed"):
        prepare(selection, FEATURES, corpus.cache)
    assert not list(corpus.cache.rglob("*.f32*"))


def test_a_full_disk_is_explained_and_loses_little(corpus, monkeypatch):
    monkeypatch.setattr(cache, "_SHARD_BYTES", 10 * cache.window_bytes(FEATURES))
    room, write = list(range(15)), os.pwrite

    def filling(*arguments):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()
        return write(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(os, "pwrite", filling)
        with pytest.raises(AblationError, match="disk or your quota is full"):
            computed(corpus)
    assert not list(corpus.cache.rglob("*.partial"))
    assert computed(corpus) == 22


def test_what_the_features_lose_is_counted(corpus):
    corpus.add("strong", "labelled tail.wav", "0\t0.55\tDog", seconds=0.55)
    corpus.add("strong", "quiet tail.wav", seconds=0.55)
    corpus.add("strong", "late offset.wav", "0\t0.55\tDog")
    corpus.add("weak", "phone.wav", "Dog", rate=8000)
    strong, weak = feature_notes(corpus.select(), FEATURES)
    assert strong == "strong: clips with labels in a cut tail of under 0.1 s: 1."
    assert "below 16000 Hz" in weak
