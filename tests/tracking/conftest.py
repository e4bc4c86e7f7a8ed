import os
import socket
import uuid
from collections import defaultdict

import pytest

from ablation.runs.folder import Result
from ablation.runs.workdir import Workdir
from ablation.tracking.location import PRIVATE

os.environ.update(PRIVATE)


@pytest.fixture(autouse=True)
def own_store(monkeypatch, tmp_path):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def workdir(tmp_path):
    return Workdir(tmp_path / "outputs")


@pytest.fixture
def train():
    """Leaves a run folder as a worker would after these epochs' losses."""

    def train(workdir, run_id, losses, done=True):
        folder = workdir.run(run_id)
        if folder.description() is None:
            folder.write_description({"token": uuid.uuid4().hex})
            folder.log.write_text("Training.\n")
        folder.add_attempt(
            {"host": "node1", "device": "cpu", "threads": 1, "commit": None, "versions": {"torch": "2.11"}, "code": {}}
        )
        folder.write_history([{"epoch": n, "loss": x, "student_validation": 1 - x} for n, x in enumerate(losses, 1)])
        if done:
            folder.write_result(Result(len(losses), {"student": [1], "teacher": [1]}, 3.0, 1_800_000_000.0))
        return folder

    return train


class Store:
    """A store as MLflow's own client sees it."""

    def __init__(self, uri):
        from mlflow import MlflowClient

        self.client = MlflowClient(uri)

    def runs(self, experiment="study", deleted=False):
        found = self.client.get_experiment_by_name(experiment)
        runs = self.client.search_runs([found.experiment_id], run_view_type=2 if deleted else 1) if found else []
        by_name = {run.info.run_name: run for run in runs}
        assert deleted or len(by_name) == len(runs), "a run is there twice"
        return by_name

    def points(self, run):
        """Every stored point of every metric."""
        points = defaultdict(list)
        for name in run.data.metrics:
            for point in self.client.get_metric_history(run.info.run_id, name):
                points[name].append((point.step, point.value))
        return {name: sorted(found) for name, found in points.items()}

    def artifacts(self, run, path=None):
        return {artifact.path for artifact in self.client.list_artifacts(run.info.run_id, path)}


@pytest.fixture
def open_store():
    return lambda where: Store(where if isinstance(where, str) else f"sqlite:///{where.root / 'mlflow.db'}")


@pytest.fixture
def port():
    """A loopback port that was free a moment ago."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
