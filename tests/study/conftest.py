import textwrap

import pytest

from ablation.study.study import Outline, resolve_study


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, *overrides, profile="paper"):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return resolve_study(Outline.read("s.yaml", overrides), profile)

    return load
