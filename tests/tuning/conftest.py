import textwrap

import pytest

from ablation.data.demo import demo_corpus
from ablation.tuning.space import Space, read_search
from ablation.workflows.workspace import Request, Workspace


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    return demo_corpus(tmp_path_factory.mktemp("corpus"), "tiny", lambda *_: None)


@pytest.fixture
def ask(tmp_path, corpus, monkeypatch):
    """Writes a study file, and gives the request for it in the tiny profile."""
    monkeypatch.chdir(tmp_path)

    def ask(text, *overrides, **options):
        path = tmp_path / "my studies" / "mine.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip())
        return Request(path, **{"data": corpus, "profile": "tiny", "overrides": overrides} | options)

    return ask


@pytest.fixture
def domain(ask):
    def domain(text, *overrides):
        space = Workspace(ask(text, *overrides))
        return Space(space.study, read_search(space.study), space.select, space.workdir)

    return domain
