import importlib
import itertools
import textwrap

import pytest

_numbers = itertools.count()


@pytest.fixture
def user_module(tmp_path, monkeypatch):
    """Writes a class `Mine` with the given methods, from line 5 of a new file, and returns its import path."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(body):
        name = f"their_module_{next(_numbers)}"
        methods = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
        (tmp_path / f"{name}.py").write_text(
            f"import torch\nfrom torch import nn\n\nclass Mine(nn.Module):\n{methods}\n"
        )
        importlib.invalidate_caches()
        return f"{name}:Mine"

    return write


@pytest.fixture
def one_liner(user_module):
    """A module whose forward pass, on line 8, returns the given expression of `x`."""
    return lambda expression: user_module(f"""
        def __init__(self, shape, **options):
            super().__init__()
        def forward(self, x):
            return {expression}
    """)
