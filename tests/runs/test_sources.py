import importlib
import sys

import pytest

from ablation.errors import InputError
from ablation.runs.sources import install_sources, read_sources


def test_sources_follow_imports_beside_the_study_and_no_further(project):
    project.write("gate_a.py", "import numpy, torch\nfrom parts_a import slope\nfrom kit_a.inner import thing")
    project.write("parts_a.py", "slope = 2")
    project.write("kit_a/inner.py", "from . import other\nthing = other.value")
    project.write("kit_a/other.py", "value = 3")
    project.write("unused_a.py", "")
    sources = read_sources("gate_a:Gate", [project.folder])
    assert list(sources) == ["gate_a", "kit_a", "kit_a.inner", "kit_a.other", "parts_a"]


def test_what_was_read_is_what_runs_after_the_files_change(project):
    path = project.write("gate_b.py", "from kit_b.inner import value")
    project.write("kit_b/inner.py", "value = 1")
    first = read_sources("gate_b:Gate", [project.folder])
    project.write("kit_b/inner.py", "value = 2")
    second = read_sources("gate_b:Gate", [project.folder])
    path.unlink()
    for sources, value in ((first, 1), (second, 2)):
        install_sources(sources)
        module = importlib.import_module("gate_b")
        assert (module.value, module.__file__) == (value, str(path))


def test_an_installed_package_is_read_without_being_imported(project, monkeypatch):
    project.write("site/lab_c/__init__.py", "")
    project.write("site/lab_c/gates.py", "from .core import base\nimport other_c")
    project.write("site/lab_c/core.py", "base = 1")
    project.write("site/other_c.py", "")
    monkeypatch.syspath_prepend(project.folder / "site")
    assert list(read_sources("lab_c.gates:Gate", [project.folder])) == ["lab_c", "lab_c.core", "lab_c.gates"]
    assert "lab_c" not in sys.modules


@pytest.mark.parametrize(
    ("name", "text", "module", "message"),
    [
        ("band_gate.py", "", "bandgate:Gate", 'Did you mean "band_gate"'),
        ("broken.py", "\ndef f(:", "broken:Gate", r"not valid Python: .*line 2"),
        ("gate.py", "", "ablation.gate:Gate", "Move it beside the study"),
        ("random.py", "", "random:Gate", "Rename the file"),
    ],
)
def test_a_module_that_cannot_be_read_is_explained(project, name, text, module, message):
    project.write(name, text)
    with pytest.raises(InputError, match=message):
        read_sources(module, [project.folder])
