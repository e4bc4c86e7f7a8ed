"""A user's own module: imported by its path, and its faults told with their place."""

import copy
import importlib
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from ablation.errors import InputError, suggest
from ablation.models.shape import MapShape


@contextmanager
def blamed(subject: str, moment: str) -> Iterator[None]:
    """Turns whatever the user's code raises into an `InputError` that names their line."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        ours = (str(Path(__file__).parents[1]), str(Path(torch.__file__).parent), "<")
        frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)]
        libraries = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib"))
        theirs = [f for f in frames if not f.filename.startswith(libraries)]
        if not theirs and not isinstance(error, ImportError | SyntaxError):
            theirs = frames[1:]  # an installed module; the first frame is contextlib's
        place = f" at {theirs[-1].filename}:{theirs[-1].lineno}" if theirs else ""
        advice = ""
        if isinstance(error, ModuleNotFoundError):
            advice = ". Put its file beside the study, or install its package."
        raise InputError(f"{subject} failed {moment}{place}: {type(error).__name__}: {error}{advice}") from error


def _imported(path: str, subject: str) -> type[nn.Module]:
    module_name, _, class_name = path.partition(":")
    with blamed(subject, "to import"):
        module = importlib.import_module(module_name)
    found = getattr(module, class_name, None)
    if isinstance(found, type) and issubclass(found, nn.Module):
        return found
    if found is not None:
        raise InputError(f"{subject} is not a subclass of torch.nn.Module. Name a class that is one.")
    classes = [name for name, value in vars(module).items() if isinstance(value, type) and issubclass(value, nn.Module)]
    advice = suggest(class_name, classes) if classes else "It has no subclass of torch.nn.Module at all."
    raise InputError(f'{subject}: {module.__file__ or module_name} has no class "{class_name}". {advice}')


class UserModule(nn.Module):
    """Hands the user's module a contiguous map of its own, which it may `view` or overwrite, and checks the result."""

    def __init__(self, path: str, block: int, shape: MapShape, output: MapShape, arguments: Mapping[str, object]):
        super().__init__()
        self.subject = f'"{path}" in block {block}'
        self.shape, self.output = shape, output
        # Planning builds our own layers without memory. This one has to run.
        with torch.device("cpu"):
            constructor = _imported(path, self.subject)
            with blamed(self.subject, "in its constructor"):
                self.module = constructor(shape, **copy.deepcopy(dict(arguments)))
        if any(nn.parameter.is_lazy(parameter) for parameter in self.parameters()):
            raise InputError(f"{self.subject} has a lazy layer. Give the layer its size, from the module's `shape`.")

    def checked(self, x_BCTF: Tensor) -> Tensor:
        """The module's result for a contiguous map that nothing else needs."""
        y = self.module(x_BCTF)
        if not isinstance(y, Tensor) or not y.is_floating_point():
            found = y.dtype if isinstance(y, Tensor) else type(y).__name__
            raise InputError(f"{self.subject} returned {found}. It must return one tensor of floats.")
        frames = x_BCTF.shape[2] + self.output.frames - self.shape.frames
        expected = (x_BCTF.shape[0], self.output.channels, frames, self.output.frequencies)
        if y.shape != expected:
            raise InputError(
                f"{self.subject} returned the shape {tuple(y.shape)} for a map of {tuple(x_BCTF.shape)}. "
                f"It must return {expected}: batch, channels, frames, frequencies."
            )
        return y.to(x_BCTF.dtype)

    def forward(self, x_BCTF: Tensor) -> Tensor:
        return self.checked(x_BCTF.clone(memory_format=torch.contiguous_format))
