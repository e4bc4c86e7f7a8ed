import shutil

import pytest

from ablation.data.check import check_corpus
from ablation.data.corpus import DESED_CLASSES, DESED_SIZES, open_corpus
from ablation.data.selection import select
from ablation.data.settings import DataSettings
from ablation.data.tables import read_durations
from ablation.errors import InputError


def move(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


def lay_out(corpus, year, twins):
    if year >= 2022:
        corpus.fill(real_strong=2)
    for part in ("strong", "validation", "weak", "unlabelled", "test"):
        folder, table = corpus.folder(part), corpus.table(part)
        if twins:
            shutil.copytree(folder, folder.with_name(f"{folder.name}_16k"))
        if twins == "only":
            shutil.rmtree(folder)
        if year == 2023 and part in ("strong", "validation"):
            for path in filter(lambda path: path.exists(), (folder, table)):
                move(path, corpus.root / "dcase_synth" / path.relative_to(corpus.root))


@pytest.mark.parametrize("twins", [None, "beside", "only"])
@pytest.mark.parametrize("year", [2021, 2022, 2023])
def test_every_desed_layout_gives_the_same_clips(corpus, year, twins):
    plain = corpus.select()
    lay_out(corpus, year, twins)
    for path in (corpus.root, corpus.root.parent):
        found = select(open_corpus(path), DataSettings(), corpus.cache)
        assert (found.training_digest, found.test.label_digest) == (plain.training_digest, plain.test.label_digest)
        assert found.notes == ()
        assert all(path.parent.name.endswith("_16k") == bool(twins) for path in found.strong.paths)


def test_an_unfinished_twin_is_completed_by_the_original(corpus):
    corpus.sound(corpus.folder("test").with_name("validation_16k") / "0.wav", "resampled")
    folders = sorted(path.parent.name for path in corpus.select().test.paths)
    assert folders == ["validation"] * 3 + ["validation_16k"]


@pytest.mark.parametrize("year", [2021, 2022, 2023])
def test_the_real_test_labels_load_and_their_flaws_are_found(build, reference_data, year):
    corpus, real = build().fill(weak=2, unlabelled=2, validation=2), reference_data / "desed_validation"
    for label in DESED_CLASSES:
        corpus.add("strong", f"{label}.wav", f"0\t0.5\t{label}")
    for name, seconds in read_durations(real / "validation_durations.tsv").items():
        corpus.sound(corpus.folder("test") / name, name, seconds, rate=100)
    for name in ("validation.tsv", "validation_durations.tsv"):
        shutil.copyfile(real / name, corpus.table("test").with_name(name))
    lay_out(corpus, year, None)
    check = check_corpus(corpus.root, corpus.cache)
    test = check.parts[-1]
    assert (test.name, test.listed, test.clips, test.empty_clips, test.out_of_range) == ("test", 1168, 1168, 15, 16)
    assert (sum(test.events.values()), check.classes, check.problems, check.notes) == (4224, DESED_CLASSES, (), ())


def test_only_deseds_classes_and_sizes_make_desed(corpus):
    assert not open_corpus(corpus.root).is_desed
    for part, size in DESED_SIZES.items():
        rows = "".join(f"{n}.wav\t0\t1\t{DESED_CLASSES[n % 10]}\n" for n in range(size))
        corpus.table(part).write_text("filename\tonset\toffset\tevent_label\n" + rows)
    assert open_corpus(corpus.root).is_desed
    corpus.table("test").write_text(corpus.table("test").read_text().replace("Cat", "Cow"))
    assert not open_corpus(corpus.root).is_desed


def test_a_description_fits_any_layout(build):
    corpus = build()
    for name in ("site/a.flac", "site/b.wav", "c.wav", "d.wav", "e\u0301.wav", "stray.wav", "._a.wav"):
        corpus.sound(corpus.root / "all" / name, name)
    header = "Filename;Onset;Offset;Event_label\n"
    (corpus.root / "train.csv").write_text(header + "site/a.wav;0;0,3;Owl\nsite\\b;0;0,2;Owl\n\u00e9.wav;0;0,1;Owl\n")
    (corpus.root / "test.csv").write_text(header + "c.wav;0;0,3;Owl\n")
    (corpus.root / "night.csv").write_text(header + "d.wav;0;0,3;Owl\n")
    (corpus.root / "corpus.yaml").write_text(
        "name: Owls\ncredit: Labelled by the owl society\nstrong: {audio: all, labels: train.csv}\n"
        "test: {audio: all, labels: test.csv}\nother_tests:\n  night: {audio: all, labels: night.csv}\n"
    )
    opened, found = open_corpus(corpus.root / "corpus.yaml"), corpus.select("night")
    assert (opened.name, opened.credit, opened.is_desed) == ("Owls", "Labelled by the owl society", False)
    assert (len(found.strong), len(found.validation), found.test.clips) == (2, 1, ("d.wav",))
    assert "strong: audio files that no table lists are not used: 1 (stray.wav)." in found.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: x\nstrong: {audio: nowhere, labels: corpus.yaml}", r"corpus.yaml:2: there is no folder"),
        ("strong:\n  audio: .\n  labels: none.tsv", r"corpus.yaml:3: there is no file"),
        ("strnog: {audio: ., labels: corpus.yaml}", r"corpus.yaml:1: .*strong"),
        ("other_tests: {weak: {audio: ., labels: corpus.yaml}}", "names a part"),
        ("name: x", "describes no part"),
    ],
)
def test_a_wrong_description_is_refused(tmp_path, text, message):
    (tmp_path / "corpus.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        open_corpus(tmp_path)


def test_a_wrong_folder_is_refused(build, tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        open_corpus(tmp_path / "nowhere")
    with pytest.raises(InputError, match="no corpus"):
        open_corpus(tmp_path)
    for name in ("a", "b"):
        build(name).fill(strong=1)
    with pytest.raises(InputError, match=r"several corpora \(a, b\)"):
        open_corpus(tmp_path)
