import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ablation.data import rows
from ablation.data.labels import Events, Truth
from ablation.data.tables import (
    read_detections,
    read_durations,
    read_rows,
    read_strong,
    read_tags,
    read_truth,
    write_events,
)
from ablation.errors import InputError

HEADER = "filename\tonset\toffset\tevent_label\n"
CLEAN = HEADER + "a.wav\t0.5\t1.25\tNone\nb.wav\t\t\t\na.wav\t2\t3.5\tNA\n"
FORMS = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "semicolons and decimal commas": CLEAN.replace("\t", ";")
    .replace("0.5", "0,5")
    .replace("1.25", "1,25")
    .replace("3.5", "3,5"),
    "quoted decimal commas": 'filename,onset,offset,event_label\na.wav,"0,5","1,25",None\nb.wav\na.wav,2,"3,5",NA',
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace(HEADER, "FileName\tONSET\tOffset\tEvent Label\n"),
    "order and index": ",event_label,offset,onset,filename,p\n0,None,1.25,.5,a.wav,1\n1,,,,b.wav\n2,NA,35e-1,2,a.wav",
    "blank rows": CLEAN.replace("\n", "\n\n\t\t\t\n  \n"),
    "title": "Labels, second pass; final\n\n" + CLEAN,
    "spaces": CLEAN.replace("\t", " \t ").replace("\n", " \n"),
    "R's missing values": CLEAN.replace("b.wav\t\t\t", '"b.wav"\tNA\tNA\tNA'),
    "R's row numbers": HEADER + '"1"\t"a.wav"\t0.5\t1.25\tNone\n"2"\t"b.wav"\n"3"\t"a.wav"\t2\t3.5\t"NA"',
    "trailing separators": CLEAN.replace("None\n", "None\t\t\n"),
}


@pytest.fixture
def table(tmp_path):
    def write(text, name="table.tsv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def listed(events):
    return list(zip(events.clip, events.label, events.onset, events.offset, strict=True))


@pytest.mark.parametrize("form", FORMS)
def test_a_table_means_the_same_however_it_was_saved(table, form):
    clips, classes, events = read_strong(table(FORMS[form]))
    assert (clips, classes) == (("a.wav", "b.wav"), ("NA", "None"))
    assert listed(events) == [(0, 1, 0.5, 1.25), (0, 0, 2.0, 3.5)]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a\t0\t1\tDog\n\na\t0\t1\tdog", r':4: class "dog" is "Dog" on line 2'),
        ("a\t0\t1\tDog\nb\na\t2\t1\tDog", ":4: .* ends before it starts"),
        ("a\t0\t1\tcaf\u00e9\na\t0\t1\tcafe\u0301.", ":3: .* Spell it one way"),
        ("a\t-1\t1\tDog", ":2: .* starts before its clip"),
        ("a\t0\t160000\tDog", ":2: .* Times are in seconds"),
        ("a\t0\t1 s\tDog", ':2: offset is "1 s"'),
        ("a\t0\tinf\tDog", ":2: .* finite"),
        ("a\t\t\tDog", ":2: onset is empty"),
        ("a\t0\t1\t", ":2: .* no event_label"),
        ("\t0\t1\tDog", ":2: .* no filename"),
        ("a\t0\t999.5\tDog\na\t0\t1,234\tDog", ":3: .* one decimal mark"),
        ("a\t0\t1\tDog\tCat", ":2: this row has 5 cells"),
        ('a\t0\t1\t"Dog\nb\t0\t1\tCat', ":2: a quotation mark"),
        ('a\t0\t1\t"Dog\nb\t0\t1\tCat"\nc\t0\t1\tCat', ":2: .* line break"),
        ("".join(f"a\t0\t1\tc{k}\n" for k in range(1001)), ":1002: .* more than 1000 classes"),
    ],
    ids=lambda value: value[:24],
)
def test_an_ambiguous_table_is_refused_with_its_line(table, body, message):
    with pytest.raises(InputError, match=r"table\.tsv" + message):
        read_strong(table(HEADER + body))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no column is headed filename"),
        (b"filename,start,offset,event_label\n", ":1: no column is headed onset"),
        (b"filename,onset,offset,event_label,Onset\n", ':1: two columns are headed "onset"'),
        (HEADER.encode() + b"caf\xe9\t0\t1\tDog", ":2: this is not UTF-8"),
    ],
)
def test_what_is_no_table_is_refused(tmp_path, content, message):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_strong(tmp_path / "t")


def test_an_oversized_table_is_refused_unread(tmp_path):
    with (tmp_path / "t").open("wb") as file:
        file.truncate(rows.MAX_TABLE_BYTES + 1)
    with pytest.raises(InputError, match="1 GiB at most"):
        read_strong(tmp_path / "t")


def test_truth_needs_a_duration_for_each_clip_and_ignores_others(table):
    truth = read_truth(table(CLEAN), table("filename,duration\nc.wav,1\nb.wav,9\na.wav,10\nb.wav,9", "d"))
    assert truth.durations.tolist() == [10, 9]
    with pytest.raises(InputError, match=r':3: "b.wav" has no duration'):
        read_truth(table(CLEAN), table("filename,duration\na.wav,10", "d"))
    with pytest.raises(InputError, match=r":3: .* further up"):
        read_durations(table("filename,duration\na.wav,10\na.wav,9"))


def test_detections_belong_to_the_truth(table):
    truth = read_truth(table(CLEAN), table("filename,duration\na.wav,10\nb.wav,9", "d"))
    assert len(read_detections(table(HEADER), truth)) == 0
    assert listed(read_detections(table(HEADER + "a.wav\nb.wav\t1\t1\tNone"), truth)) == [(1, 1, 1, 1)]
    for row, message in [
        ("b\t0\t1\tNA", 'clip "b". .*b.wav'),
        ("c", 'clip "c"'),
        ("a.wav\t0\t1\tnone", 'class "none"'),
    ]:
        with pytest.raises(InputError, match=f":2: .* no {message}"):
            read_detections(table(HEADER + row), truth)


def test_repeated_tags_and_rows_add_up(table):
    clips, classes, tags = read_tags(table('filename,event_labels\na,"Dog, Dog"\nb,\nc,Cat;Dog\na,Cat\n'))
    assert (clips, classes, tags.tolist()) == (("a", "b", "c"), ("Cat", "Dog"), [[1, 1], [0, 0], [1, 1]])


def test_other_columns_come_on_request(table):
    found = read_rows(table(";Onset;Dog;NA\n0;0;0,25;1\n"), ["onset"], others=True)
    assert {name: found.numbers(name).tolist() for name in found.columns} == {"onset": [0], "Dog": [0.25], "NA": [1]}


names = st.lists(
    st.text("aB1 ,;\"'é\t", min_size=1, max_size=5).filter(lambda s: s == s.strip()), min_size=3, unique=True
)
times = st.floats(0, 80_000)


@given(names, st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), times, times)))
def test_written_events_read_back_exactly(tmp_path_factory, names, drawn):
    wanted = sorted((clip, label, min(a, b), max(a, b)) for clip, label, a, b in drawn)
    clip, label, onset, offset = np.array(wanted).reshape(-1, 4).T
    events = Events(clip.astype(int), label.astype(int), onset, offset)
    path = tmp_path_factory.mktemp("events") / "t.tsv"
    write_events(path, events, names, names)
    assert listed(read_detections(path, Truth(tuple(names), tuple(names), np.ones(len(names)), events))) == wanted
    assert list(dict.fromkeys(read_rows(path, ["filename"]).columns["filename"])) == names


def test_desed_tables_read_as_pandas_reads_them(reference_data):
    folder = reference_data / "desed_validation"
    truth = read_truth(folder / "validation.tsv", folder / "validation_durations.tsv")
    found = read_detections(folder / "detections_0.5.csv", truth)
    assert len(truth.clips) == 1168
    for events, name, separator in [(truth.events, "validation.tsv", "\t"), (found, "detections_0.5.csv", ",")]:
        frame = pd.read_csv(folder / name, sep=separator, float_precision="round_trip").dropna()
        ours = [[truth.clips[clip], truth.classes[label], on, off] for clip, label, on, off in listed(events)]
        assert ours == frame[["filename", "event_label", "onset", "offset"]].to_numpy().tolist()
