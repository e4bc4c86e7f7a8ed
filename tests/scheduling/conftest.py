import os

import pytest

from tests.scheduling.bench import Bench, tiny_dataset
from tests.scheduling.cluster import start_cluster


@pytest.fixture(scope="session")
def small_dataset(tmp_path_factory):
    return tiny_dataset(tmp_path_factory.mktemp("corpus"))


@pytest.fixture
def bench(tmp_path, small_dataset):
    return Bench(tmp_path, small_dataset)


@pytest.fixture
def fake_command(tmp_path, monkeypatch):
    """Puts a shell script first on the PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)

    def install(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return install


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch, start_cluster(patch) as started:
        yield started
