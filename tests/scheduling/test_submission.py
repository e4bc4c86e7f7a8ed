"""The parts of the Slurm engine that need no cluster."""

import pytest
from pydantic import ValidationError

from ablation.errors import InputError
from ablation.runs import provenance
from ablation.runs.workdir import Workdir
from ablation.scheduling.settings import Resources, Slurm
from ablation.scheduling.slurm import SlurmEngine, cancel, queued
from ablation.scheduling.snapshot import take_snapshot


@pytest.mark.parametrize(
    ("time", "minutes"),
    [(90, 90), ("90:30", 91), ("12:00:00", 720), ("2-12", 3600), ("1-00:30", 1470), ("1-01:01:01", 1502)],
)
def test_time_limits_are_read_as_sbatch_reads_them(time, minutes):
    assert Slurm(time=time).minutes == minutes


@pytest.mark.parametrize(
    "settings",
    [
        {"time": "4h"},
        {"time": "0:30"},
        {"memory": "lots"},
        {"gpus": 2},
        {"partition": "gpu\necho"},
        {"partition": "gpu\n"},
        {"options": {"nice": "1\necho"}},
        {"options": {"--nice": 1}},
        {"options": {"job_name": "mine"}},
        {"options": {"time": 5}},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        Slurm(**settings)


def test_a_number_is_not_a_flag():
    assert Slurm(options={"nice": 1, "exclusive": True}).options == {"nice": "1", "exclusive": True}


def test_without_slurm(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    workdir = Workdir(tmp_path / "work")
    with pytest.raises(InputError, match=r"needs sbatch.*--engine local"):
        SlurmEngine(Resources(), workdir, "study")
    assert (queued(workdir), cancel(workdir, "study")) == (set(), (0, 0))
    assert not workdir.root.exists()


def test_a_snapshot_keeps_the_code_of_its_moment(tmp_path):
    package = tmp_path / "ablation"
    package.mkdir()
    (package / "loop.py").write_text("old")
    first = take_snapshot(tmp_path / "code", package)
    assert take_snapshot(tmp_path / "code", package) == first
    assert (first / "ablation/loop.py").stat().st_mtime_ns == (package / "loop.py").stat().st_mtime_ns
    (package / "loop.py").write_text("new")
    second = take_snapshot(tmp_path / "code", package)
    assert [(folder / "ablation/loop.py").read_text() for folder in (first, second)] == ["old", "new"]
    assert (first / "ablation/COMMIT").read_text() == (provenance.commit() or "")
    assert set((tmp_path / "code").iterdir()) == {first, second}
