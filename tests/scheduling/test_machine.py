import os
import types

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ablation.scheduling import machine
from ablation.scheduling.local import LocalEngine
from ablation.scheduling.machine import Gpu
from ablation.scheduling.settings import Resources
from tests.scheduling.bench import Diary

GIB = 2**30
CARDS = "0, GPU-aa11, 40960\n1, GPU-bb22, 10240\n2, GPU-bb33, [N/A]\n"


@pytest.fixture
def cards(fake_command, monkeypatch):
    fake_command("nvidia-smi", f"printf '{CARDS}'")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def host(monkeypatch, tmp_path):
    """16 cores and 64 GiB, under the cgroup files given."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=64 * GIB))
    monkeypatch.setattr(machine, "ROOT", tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.usefixtures("cards")
@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (None, [Gpu("GPU-aa11", 40 * GIB), Gpu("GPU-bb22", 10 * GIB), Gpu("GPU-bb33", 0)]),
        ("", []),
        ("-1", []),
        ("1, 0", [Gpu("1", 10 * GIB), Gpu("0", 40 * GIB)]),
        ("0,7,1", [Gpu("0", 40 * GIB)]),
        ("GPU-bb2", [Gpu("GPU-bb2", 10 * GIB)]),
        ("GPU-bb", []),
        ("MIG-1,MIG-2", [Gpu("MIG-1", 0), Gpu("MIG-2", 0)]),
    ],
)
def test_visible_cards(monkeypatch, visible, expected):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert machine.gpus() == expected


@pytest.mark.usefixtures("cards")
def test_a_machine_without_a_driver_has_no_cards(fake_command):
    fake_command("nvidia-smi", "echo 'NVIDIA-SMI has failed'; exit 9")
    assert machine.gpus() == []


@pytest.mark.usefixtures("cards", "host")
@pytest.mark.parametrize(
    ("settings", "gibibytes", "expected"),
    [
        ({}, 1, 3),
        ({}, 100, 3),
        ({"jobs": 2}, 1, 2),
        ({"jobs": 5}, 1, 5),
        ({"runs_per_gpu": 4}, 1, 4 + 4 + 1),
        ({"runs_per_gpu": 4}, 4, 4 + 2 + 1),
        ({"runs_per_gpu": 4}, 5, 4 + 1 + 1),
    ],
)
def test_runs_share_a_card_only_where_they_fit(settings, gibibytes, expected):
    assert machine.capacity(Resources(**settings), gibibytes * GIB, 100) == expected


@pytest.mark.usefixtures("cards", "host")
def test_each_worker_gets_its_own_card_and_does_not_train_without_it(bench):
    with LocalEngine(Resources(threads=1), 3) as engine:
        engine.submit([bench.job(name) for name in "abc"])
        Diary(engine).finish()
    for name, card in zip("abc", ["GPU-aa11", "GPU-bb22", "GPU-bb33"], strict=True):
        assert f"was given a GPU ({card})" in bench.job(name).folder.failure().cause


@pytest.mark.parametrize(
    ("settings", "planned", "gibibytes", "threads", "at_once"),
    [
        ({}, 72, 1, 1, 16),
        ({}, 16, 1, 1, 16),
        ({}, 5, 1, 3, 5),
        ({}, 1, 1, 16, 1),
        ({"jobs": 2}, 72, 1, 1, 2),
        ({"threads": 4}, 72, 1, 4, 4),
        ({"threads": 32}, 72, 1, 32, 1),
        ({}, 72, 10, 1, 6),
        ({"jobs": 8}, 72, 100, 1, 1),
    ],
)
@pytest.mark.usefixtures("host")
def test_cores_and_memory_are_divided(monkeypatch, settings, planned, gibibytes, threads, at_once):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert machine.layout(Resources(**settings), planned).threads == threads
    assert machine.capacity(Resources(**settings), gibibytes * GIB, planned) == at_once


@given(st.integers(1, 256), st.integers(1, 300), st.integers(0, 2**40))
def test_the_default_never_oversubscribes(cores, planned, size):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setattr(machine, "cores", lambda: cores)
        patch.setattr(machine, "memory_bytes", lambda: 64 * GIB)
        at_once = machine.capacity(Resources(), size, planned)
        assert 1 <= at_once * machine.layout(Resources(), planned).threads <= cores
        assert at_once == 1 or at_once * size <= 64 * GIB


def test_the_tightest_limit_of_nested_control_groups_holds(host):
    host(
        {
            "proc/self/cgroup": "0::/slurm/job",
            "sys/fs/cgroup/slurm/cpu.max": "250000 100000",
            "sys/fs/cgroup/slurm/memory.max": "max",
            "sys/fs/cgroup/slurm/job/cpu.max": "max 100000",
            "sys/fs/cgroup/slurm/job/memory.max": 8 * GIB,
            "sys/fs/cgroup/slurm/job/memory.stat": f"anon {GIB}\nfile {6 * GIB}",
        }
    )
    assert (machine.cores(), machine.memory_bytes()) == (2, 7 * GIB)


def test_a_container_with_control_groups_of_version_1(host):
    host(
        {
            "proc/self/cgroup": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n1:name=systemd:/",
            "sys/fs/cgroup/cpu/cpu.cfs_quota_us": 50000,
            "sys/fs/cgroup/cpu/cpu.cfs_period_us": 100000,
            "sys/fs/cgroup/memory/memory.limit_in_bytes": 4 * GIB,
            "sys/fs/cgroup/memory/memory.stat": f"total_cache {GIB}\ntotal_rss {GIB}",
        }
    )
    assert (machine.cores(), machine.memory_bytes()) == (1, 3 * GIB)
