import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from ablation.data import mixer, parallel
from ablation.data.audio import read_audio
from ablation.data.check import check_corpus
from ablation.data.corpus import open_corpus
from ablation.data.demo import demo_corpus
from ablation.data.mixer import mix
from ablation.data.rows import read_rows
from ablation.data.selection import select
from ablation.data.settings import DataSettings
from ablation.data.soundbank import RATE, Sound, audible_spans, read_bank, source_of
from ablation.data.soundscape import excerpt
from ablation.errors import AblationError, InputError
from ablation.files import read_json

PITCH = {"High": 5000, "Low": 2000}


def beeps(hertz, spans, seconds=4.0):
    t = np.arange(round(seconds * RATE)) / RATE
    return (0.5 * np.cos(2 * np.pi * hertz * t) * sum((on <= t) & (t < off) for on, off in spans)).astype(np.float32)


@pytest.fixture
def bank(tmp_path):
    for label, hertz in PITCH.items():
        (tmp_path / "bank" / label).mkdir(parents=True)
        for source in range(5):
            for take, late in (("A", 0), ("B", 0.1)):
                samples = beeps(hertz + source, [(0.7 + late, 1.2), (2.3, 2.9)])
                soundfile.write(tmp_path / "bank" / label / f"1-{source}-{take}.wav", samples, RATE)
    return tmp_path / "bank"


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_labels_are_where_the_sounds_are(bank, tmp_path):
    mix(bank, tmp_path / "out", clips=20, seconds=4)
    found = select(open_corpus(tmp_path / "out"), DataSettings(), tmp_path / "cache")
    assert (found.notes, len(found.strong), len(found.test)) == ((), 20, 8)
    events, times = found.strong.events, (np.arange(200) + 0.5) / 50
    for clip, path in enumerate(found.strong.paths):
        spectra = np.abs(np.fft.rfft(read_audio(path, RATE).reshape(200, -1) * np.hanning(320)))
        for label, hertz in enumerate(PITCH.values()):
            band = spectra[:, int(0.85 * hertz / 50) : int(1.15 * hertz / 50)].max(axis=1)
            heard = band > 12 * np.percentile(band, 15)
            own = events.take((events.clip == clip) & (events.label == label))
            near = ((times[:, None] > own.onset - 0.02) & (times[:, None] < own.offset + 0.02)).any(axis=1)
            assert not heard[~near].any()
            for onset, offset in zip(own.onset, own.offset, strict=True):
                assert heard[int(onset * 50) + 1]
                assert heard[int(offset * 50) - 2]


def test_no_source_serves_two_sides(bank, tmp_path):
    mix(bank, tmp_path / "out", clips=30, seconds=1)

    def sources(*parts):
        tables = (read_rows(tmp_path / "out" / "sources" / f"{part}.tsv", ["sound"]) for part in parts)
        return {sound.split("-")[1] for table in tables for sound in table.columns["sound"]}

    sides = sources("strong", "weak", "unlabelled"), sources("validation"), sources("test")
    assert [len(side) for side in sides] == [3, 1, 1]
    assert len(set.union(*sides)) == 5
    assert set(read_json(tmp_path / "out" / "mix.json")["parts"]["test"]["sources"]) == sides[2]


def test_the_seed_alone_decides_the_corpus(bank, tmp_path, monkeypatch):
    for name, seed, cores in [("a", 0, 1), ("b", 0, 5), ("c", 1, 1)]:
        monkeypatch.setattr(parallel, "cores", lambda cores=cores: cores)
        mix(bank, tmp_path / name, clips=6, seconds=1, seed=seed)
    a, b, c = (contents(tmp_path / name) for name in "abc")
    assert a == b
    assert all(a[path] != c[path] for path in a if path.suffix == ".wav")


def test_audible_spans_join_pauses_and_lengthen_clicks():
    assert audible_spans(beeps(1000, [(0.5, 1), (1.1, 1.5), (3, 3.02)]) + 0.1) == [(0.5, 1.5), (3, 3.25)]
    assert audible_spans(beeps(1000, [(1, 2)]) + 0.01 * beeps(300, [(0, 4)])) == [(1, 2)]
    assert audible_spans(np.zeros(RATE, np.float32)) == []


@given(st.lists(st.tuples(st.floats(0, 3.9), st.floats(0.01, 3)), min_size=1), st.floats(0.6, 5), st.integers(0, 99))
def test_an_excerpt_fits_and_is_silent_outside_its_labels(bursts, seconds, seed):
    samples = beeps(1000, [(start, start + length) for start, length in bursts])
    sound = Sound("", "", "", samples, audible_spans(samples))
    piece, spans = excerpt(sound, seconds, np.random.default_rng(seed))
    assert len(piece) <= round(seconds * RATE)
    for onset, offset in spans:
        inside = piece[int(onset * RATE) : int(offset * RATE)]
        assert offset - onset > 0.2499
        assert inside.any()
        inside[:] = 0
    assert not piece.any()


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("Dog/1-100032-A.ogg", "Cat/1-100032-B.ogg", True),
        ("Dog/1-100032-A.ogg", "Dog/1-100033-A.ogg", False),
        ("Dog/7383-3-0-0.wav", "Dog/7383-3-1-4.wav", True),
        ("Dog/31297_0.wav", "Dog/31297_12.wav", True),
        ("Dog/rex.wav", "Dog/rex take 2.flac", True),
        ("Dog/garden/1.wav", "Dog/garden/2.wav", True),
        ("Dog/dog_01.wav", "Dog/dog_02.wav", False),
        ("Dog/001.wav", "Cat/001.wav", False),
        ("Dog/mistake1.wav", "Dog/mistake2.wav", False),
    ],
)
def test_takes_are_recognised(first, second, same):
    assert (source_of(first) == source_of(second)) == same


def test_copies_join_their_sources_and_useless_files_are_named(bank, tmp_path):
    shutil.copy(bank / "Low" / "1-0-A.wav", bank / "Low" / "1-1-C.wav")
    soundfile.write(bank / "Low" / "silent.wav", np.zeros(100), RATE)
    (bank / "Low" / "broken.mp3").write_bytes(b"")
    (bank / "CREDITS.txt").write_text("# Beeps by Ada\n\nOne by one")
    assert {sound.source for sound in read_bank(bank, None).sounds} == {"0", "2", "3", "4"}
    notes = mix(bank, tmp_path / "out", clips=2, seconds=1)
    assert sorted(note.split()[0] for note in notes) == ["Low/1-1-C.wav", "Low/broken.mp3", "Low/silent.wav"]
    corpus = open_corpus(tmp_path / "out")
    assert (corpus.synthetic_demo, corpus.is_desed) == (False, False)
    assert corpus.credit.startswith("Mixed from Beeps by Ada (")
    shutil.copy(bank / "Low" / "1-0-A.wav", bank / "High" / "x.wav")
    with pytest.raises(InputError, match="Keep it in one class"):
        read_bank(bank, None)


def test_bad_requests_write_nothing(bank, tmp_path):
    for source, out, settings, message in [
        (bank, bank / "Low", {}, "not an empty folder"),
        (bank, bank / "out", {}, "inside the sound bank"),
        (bank / "Low", tmp_path / "out", {}, "0 folders"),
        (tmp_path / "none", tmp_path / "out", {}, "no such folder"),
        (bank, tmp_path / "out", {"clips": 0}, "Ask for 1 to"),
        (bank, tmp_path / "out", {"seconds": float("nan")}, "Ask for 1 to 600 s"),
        (bank, tmp_path / "out", {"seed": -1}, "0 or more"),
    ]:
        with pytest.raises(InputError, match=message):
            mix(source, out, **settings)
    for path in (bank / "Low").glob("1-[012]-*"):
        path.unlink()
    with pytest.raises(InputError, match=r"Low: .* too few \(2\)"):
        mix(bank, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [bank]


def test_a_failed_mix_leaves_nothing(bank, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(mixer, "write_json", full)
    with pytest.raises(AblationError, match="No space left"):
        mix(bank, tmp_path / "out", clips=2, seconds=1)
    assert list(tmp_path.iterdir()) == [bank]


def test_the_tiny_corpus_is_always_the_same_and_has_every_class_in_every_part(tmp_path):
    root = demo_corpus(tmp_path / "a", "tiny")
    assert contents(root) == contents(demo_corpus(tmp_path / "b", "tiny"))
    assert demo_corpus(tmp_path / "a", "tiny", lambda *_: pytest.fail("made again")) == root
    assert open_corpus(root).synthetic_demo
    check = check_corpus(root, tmp_path / "cache")
    assert (check.problems, check.notes, len(check.parts)) == ((), (), 6)
    for part in check.parts:
        assert (part.overlapping, part.out_of_range) == (0, 0)
        assert sum(map(bool, part.events.values())) == (0 if part.name == "unlabelled" else 3)


def test_real_recordings_make_a_sound_corpus(reference_data, tmp_path):
    assert mix(reference_data / "esc10", tmp_path / "out", clips=20) == ()
    check = check_corpus(tmp_path / "out", tmp_path / "cache")
    assert (check.problems, check.notes, len(check.classes)) == ((), (), 10)
    parts = read_json(tmp_path / "out" / "mix.json")["parts"]
    sources = {name: {sound.split("-")[1] for sound in part["sounds"]} for name, part in parts.items()}
    assert not (sources["strong"] | sources["weak"] | sources["unlabelled"]) & (sources["validation"] | sources["test"])
    assert "ESC-10" in open_corpus(tmp_path / "out").credit
