import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

from ablation.data.demo import demo_corpus
from ablation.environment import DEFAULTS

os.environ.update(DEFAULTS | os.environ)
# A shell's background job ignores Ctrl-C, and so would the commands to which tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test may write to a developer's own tracking server.
for name in [name for name in os.environ if name.startswith("MLFLOW_")]:
    del os.environ[name]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """ESC-10 and the DESED test labels, which are not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the ESC-10 recordings and DESED labels are not beside the checkout")
    return folder


class Project:
    """An empty folder in which a user types commands."""

    def __init__(self, folder, corpus):
        self.folder, self.corpus = folder, corpus
        self.environment = dict(os.environ)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
        return self.folder / name

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": self.environment} | options
        command = [sys.executable, "-P", "-m", "ablation", *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, encoding="utf-8", **options)

    def ablation(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        out, err = process.communicate(timeout=600)
        assert process.returncode == status, out + err
        assert "Traceback" not in err, err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def tiny(self, command, study, *arguments, **options):
        return self.ablation(command, study, "--profile", "tiny", "--data", self.corpus, *arguments, **options)

    def results(self, report):
        return json.loads((self.folder / "reports" / report / "results.json").read_bytes())

    def trainings(self):
        """How often each run's training was started."""
        files = (self.folder / "outputs" / "runs").glob("*/attempts.json")
        return {path.parent.name: len(json.loads(path.read_bytes())) for path in files}


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    corpus = demo_corpus(tmp_path_factory.mktemp("demo"), "tiny")
    return lambda name="project": Project(tmp_path_factory.mktemp(name), corpus)


@pytest.fixture
def project(new_project):
    return new_project()
