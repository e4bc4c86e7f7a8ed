import os
import shutil
import subprocess
import sys
from dataclasses import asdict

import pytest

from ablation.data import inventory
from ablation.data.check import check_corpus
from ablation.data.selection import with_common_test
from ablation.errors import InputError
from ablation.workflows.recordings import find_recordings

SEGMENT = "Yabcdefghij0_30.000_40.000.wav"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_equal_names_are_not_equal_clips_and_labels_follow_their_clips(corpus):
    found = corpus.select()
    sizes = {name: len(part) for name, part in found.parts.items()}
    assert sizes == {"strong": 10, "weak": 9, "unlabelled": 4, "validation": 4, "weak_validation": 1, "test": 4}
    assert (found.classes, found.notes) == (("Cat", "Dog"), ())
    for part in (found.strong, found.validation, found.test):
        numbers = [int(part.paths[clip].stem) for clip in part.truth.events.clip]
        assert part.truth.events.offset.tolist() == [0.2 + number / 100 for number in numbers]
        assert part.truth.events.label.tolist() == [number % 2 for number in numbers]
    assert found.weak.tags[:, 1].tolist() == [int(path.stem) % 2 for path in found.weak.paths]


def test_names_paths_row_order_and_test_labels_leave_the_digest_alone(corpus):
    for number in (1, 2, 3):
        corpus.add("strong", f"copy{number}.wav", f"0\t0.{number}\tDog", content="same")
        corpus.add("strong", "busy.wav", f"0\t0.{number}\tCat")
    before = corpus.select()
    corpus.root = corpus.root.rename(corpus.root.with_name("moved"))
    for part in ("strong", "weak", "unlabelled", "validation"):
        header, *rows = corpus.table(part).read_text().splitlines()
        new = {path.name: f"{len(rows) - n}x.wav" for n, path in enumerate(sorted(corpus.folder(part).iterdir()))}
        for old in new:
            (corpus.folder(part) / old).rename(corpus.folder(part) / new[old])
        rows = [row.replace(row.split("\t")[0], new[row.split("\t")[0]]) for row in reversed(rows)]
        corpus.table(part).write_text("\n".join([header, *rows]))
    edit(corpus.table("test"), "Dog", "Cat")
    corpus.table("validation").with_name("durations.tsv").write_text("filename,duration\n1x.wav,0.501")
    after = corpus.select()
    assert (after.training_digest, after.test.audio_digest) == (before.training_digest, before.test.audio_digest)
    assert after.test.label_digest != before.test.label_digest


def test_each_change_of_training_data_changes_the_digest(corpus):
    digests = [corpus.select().training_digest, corpus.select(split_seed=1).training_digest]
    for part, old, new in [("strong", "0.21", "0.22"), ("validation", "Cat", "Dog"), ("weak", "Cat", "Cat,Dog")]:
        edit(corpus.table(part), old, new)
        digests.append(corpus.select().training_digest)
    assert len(set(digests)) == 5


def test_audio_is_read_once_and_again_when_it_changes_under_the_same_size_and_date(corpus, monkeypatch):
    monkeypatch.setattr(inventory, "_SETTLED_NS", 0)
    before, read = corpus.select(), []
    inspect = inventory.inspect_audio
    monkeypatch.setattr(inventory, "inspect_audio", lambda path: read.append(path) or inspect(path))
    assert (corpus.select().training_digest, read) == (before.training_digest, [])
    path = corpus.folder("unlabelled") / "0.wav"
    status = path.stat()
    corpus.sound(path, "other")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert corpus.select().training_digest != before.training_digest
    assert read == [path]


def test_missing_and_truncated_clips_are_left_out_and_counted(corpus):
    (corpus.folder("strong") / "0.wav").unlink()
    (corpus.folder("test") / "1.wav").unlink()
    os.truncate(corpus.folder("strong") / "1.wav", 5000)
    found = corpus.select()
    assert (len(found.strong), len(found.strong.events), found.strong.listed) == (8, 8, 10)
    assert (sorted(found.test.truth.clips), found.test.listed) == (["0.wav", "2.wav", "3.wav"], 4)
    assert (len(found.test.truth.durations), len(found.test.truth.events)) == (3, 3)
    assert found.notes == (
        "strong: 8 of the 10 listed clips are used: 1 missing (0.wav) and 1 unreadable (1.wav: the file is truncated).",
        "test: 3 of the 4 listed clips are used: 1 missing (1.wav).",
    )


@pytest.mark.parametrize("part", ["strong", "weak", "unlabelled", "validation", "test"])
def test_a_mostly_missing_part_is_an_error(corpus, part):
    for path in sorted(corpus.folder(part).iterdir())[1:]:
        path.unlink()
    with pytest.raises(InputError, match=rf"only 1 of the \d+ {part} clips"):
        corpus.select()


def test_an_empty_folder_or_a_lost_table_is_an_error(corpus):
    corpus.table("unlabelled").unlink()
    assert len(corpus.select().unlabelled) == 4
    for path in corpus.folder("unlabelled").iterdir():
        path.unlink()
    with pytest.raises(InputError, match="unlabelled part has no clips"):
        corpus.select()
    corpus.table("weak").unlink()
    with pytest.raises(InputError, match=r"weak\.tsv: no such table"):
        corpus.select()


def test_real_strong_clips_matter_only_when_asked_for(corpus):
    with pytest.raises(InputError, match="no real_strong part"):
        corpus.select(real_strong=True)
    plain = corpus.select()
    pooled = corpus.fill(real_strong=3).select(real_strong=True).strong
    offsets = {(pooled.paths[c].parent.name, o) for c, o in zip(pooled.events.clip, pooled.events.offset, strict=True)}
    assert (len(pooled), pooled.listed, len(offsets)) == (13, 13, 13)
    shutil.rmtree(corpus.folder("real_strong"))
    assert corpus.select().training_digest == plain.training_digest
    check = check_corpus(corpus.root, corpus.cache)
    assert check.problems == ()
    assert check.notes[0].startswith("real_strong cannot be used")


def test_test_clips_never_train(corpus):
    corpus.add("test", SEGMENT, content="leak")
    corpus.add("test", "Ynotdownload_0.000_10.000.wav")
    (corpus.folder("test") / "Ynotdownload_0.000_10.000.wav").unlink()
    corpus.add("strong", SEGMENT)
    corpus.add("validation", "renamed.flac", content="leak")
    corpus.add("weak", "Ynotdownload_0.000_10.000.wav", "Dog")
    for name in (SEGMENT, "Yabcdefghij0_35_45.wav", "Yabcdefghij0_40.000_50.000.wav"):
        corpus.add("real_strong", name)
    found = corpus.select(real_strong=True)
    assert found.dropped == {"real_strong": 2, "weak": 1, "validation": 1}
    kept = sorted(name for name in found.strong.clips if name[0] == "Y")
    assert kept == [SEGMENT, "Yabcdefghij0_40.000_50.000.wav"]
    assert "validation: clips that are also test clips are left out: 1 (renamed.flac)." in found.notes


def test_validation_clips_never_train(corpus):
    corpus.add("validation", "a.wav", content="leak")
    corpus.add("unlabelled", "b.wav", content="leak")
    found = corpus.select()
    assert (found.dropped, len(found.validation), len(found.unlabelled)) == ({"unlabelled": 1}, 5, 4)


def test_another_test_set_changes_no_training_and_loses_the_clips_that_trained(corpus, build):
    corpus.add("unlabelled", SEGMENT, content="seen")
    corpus.add("real_strong", "real.wav", content="real")
    own = corpus.select()
    corpus.fill(public=2).add("public", "abcdefghij0_30_40.wav")
    corpus.add("public", "real.wav", content="real")
    other = build("other").fill(test=3)
    other.add("test", "x.wav", content="seen")
    for test, sizes in [("public", (3, 4)), (str(other.root), (3, 4)), ("test", (4, 4))]:
        found = corpus.select(test)
        assert (found.training_digest, (len(found.test), found.test.listed)) == (own.training_digest, sizes)
    without, with_real = with_common_test([corpus.select("public"), corpus.select("public", real_strong=True)])
    assert sorted(without.test.clips) == ["0.wav", "1.wav"]
    assert without.test.label_digest == with_real.test.label_digest
    with pytest.raises(InputError, match='Did you mean "public"'):
        corpus.select("pubic")


def test_strong_labels_alone_are_a_corpus(build):
    corpus = build().fill(strong=25)
    first, second = corpus.select(), corpus.select(split_seed=1)
    assert [len(part) for part in first.parts.values()] == [18, 0, 0, 2, 0, 5]
    assert len({*first.strong.clips, *first.validation.clips, *first.test.clips}) == 25
    assert first.validation.clips != second.validation.clips
    assert first.test.clips == second.test.clips


def test_classes_come_from_training_labels(corpus):
    corpus.add("test", "owl.wav", "0\t0.3\tOwl")
    found = corpus.select()
    assert (found.classes, len(found.test), len(found.test.events)) == (("Cat", "Dog"), 5, 4)
    assert found.notes == ("test: classes that no training label has are ignored: 1 (Owl).",)
    dogs = corpus.select(classes=["Dog"])
    assert (len(dogs.strong), dogs.strong.events.label.tolist(), dogs.weak.tags.shape) == (10, [0] * 5, (9, 1))
    with pytest.raises(InputError, match='Did you mean "Dog"'):
        corpus.select(classes=["Dgo"])
    corpus.add("weak", "x.wav", "cat")
    with pytest.raises(InputError, match="cat"):
        corpus.select()
    edit(corpus.table("weak"), "Cat", "cat")
    with pytest.raises(InputError, match=r'weak\.tsv:2: class "cat" is "Cat" in .*soundscapes\.tsv'):
        corpus.select()


def test_durations_are_the_tables_where_the_audio_agrees(corpus):
    corpus.add("test", "cut.wav", "0\t9\tDog")
    corpus.add("test", "late.wav", "0\t0.7\tDog", rate=44_100)
    table = corpus.table("test").with_name("validation_durations.tsv")
    table.write_text("filename,duration\n0.wav,0.51\n1.wav,10\ncut.wav,10\nunlisted.wav,10")
    found = corpus.select()
    seconds = dict(zip(found.test.clips, found.test.durations, strict=True))
    assert seconds == {"0.wav": 0.51, "1.wav": 0.5, "2.wav": 0.5, "3.wav": 0.5, "late.wav": 0.5}
    assert found.test.events.offset.max() == 0.7
    assert "truncated to 0.5 of its 10.0 s" in found.notes[0]
    assert "durations table is off: 1 (1.wav)" in found.notes[1]


def test_the_check_counts_each_flaw(corpus):
    for times in ("0\t0.4", "0.1\t0.2", "0.3\t0.35", "0.4\t0.6"):
        corpus.add("strong", "busy.wav", f"{times}\tDog")
    corpus.add("strong", "quiet.wav", "", content="leak")
    corpus.add("test", "quiet.wav", "", content="leak")
    corpus.sound(corpus.folder("strong") / "stray.wav", "stray")
    (corpus.folder("strong") / "0.wav").unlink()
    (corpus.folder("strong") / "2.wav").write_text("<html>")
    shutil.rmtree(corpus.folder("weak"))
    assert "only 0 of the 10 weak clips" in check_corpus(corpus.root, corpus.cache).problems[0]
    corpus.table("weak").unlink()
    assert asdict(check_corpus(corpus.root, corpus.cache).parts[0]) == {
        "name": "strong",
        "listed": 12,
        "clips": 10,
        "hours": 5 / 3600,
        "events": {"Cat": 3, "Dog": 9},
        **dict.fromkeys(["missing", "unreadable", "unlabelled", "empty_clips", "out_of_range", "dropped"], 1),
        "overlapping": 2,
        "missing_files": ("0.wav",),
        "unreadable_files": {"2.wav": "it is not audio in a known format"},
        "unlabelled_files": ("stray.wav",),
    }


def test_a_cached_corpus_opens_without_heavy_libraries_or_writing_to_it(corpus):
    script = """
import sys
from pathlib import Path
from ablation.data import corpus, dataset, selection, settings
root, cache = map(Path, sys.argv[1:])
chosen = selection.select(corpus.open_corpus(root), settings.DataSettings(), cache)
dataset.Dataset.load(dataset.prepare(chosen, settings.Features(clip_seconds=0.5), cache))
print(*sorted({"torch", "pandas", "scipy"} & set(sys.modules)))
"""
    before = {path: path.stat().st_mtime_ns for path in corpus.root.rglob("*")}
    command = [sys.executable, "-c", script, corpus.root, corpus.cache]
    racing = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in racing] == [0, 0]
    assert len(list(corpus.cache.rglob("*.f32"))) == 1
    assert subprocess.run(command, capture_output=True, check=True).stdout.strip() == b""
    assert {path: path.stat().st_mtime_ns for path in corpus.root.rglob("*")} == before


def test_a_file_name_that_is_not_utf_8_reaches_no_note_clip_or_table_as_it_is(corpus):
    name = os.fsdecode(b"caf\xe9.wav")
    corpus.table("unlabelled").unlink()
    for part in ("strong", "unlabelled"):
        corpus.sound(corpus.folder(part) / "new.wav", part)
        odd = (corpus.folder(part) / "new.wav").rename(corpus.folder(part) / name)
    found = corpus.select()
    assert found.notes == (r"strong: audio files that no table lists are not used: 1 (caf\xe9.wav).",)
    assert found.unlabelled.paths[found.unlabelled.clips.index(r"caf\xe9.wav")] == odd

    refused = []
    assert list(find_recordings([odd.parent, odd], refused.append)) == ["0.wav", "1.wav", "2.wav", "3.wav"]
    assert ["is not UTF-8" in str(error) for error in refused] == [True, True]
