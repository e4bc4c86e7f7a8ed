"""A user's own module: imported by its path, and its faults told with their place."""

import copy
import importlib
import sysconfig
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from ablation.errors import InputError, suggest
from ablation.models.randomness import seeded
from ablation.models.shape import MapShape


def their_line(stack: Sequence[tuple[str, int | None]]) -> str:
    """The words " at FILE:LINE" for the innermost of the user's calls, if they follow a call from this file."""
    ours = max((depth for depth, (file, _) in enumerate(stack) if file == __file__), default=-1)
    packages = sysconfig.get_path("purelib")
    others = (f"{Path(__file__).parents[1]}/", f"{Path(torch.__file__).parent}/", "<")
    calls = [(file, line) for file, line in stack[ours + 1 :] if not file.startswith(others)]
    installed = [call for call in calls if call[0].startswith(packages)]
    local = [call for call in calls if not call[0].startswith((packages, sysconfig.get_path("stdlib")))]
    # An installed module is the first package to be called, and whatever it calls comes after it.
    return " at {}:{}".format(*found[0]) if (found := local[-1:] or installed[:1]) else ""


@contextmanager
def blamed(subject: str, moment: str) -> Iterator[None]:
    """Turns whatever the user's code raises into an `InputError` that names their line."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        place = their_line([(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)])
        advice = ""
        if isinstance(error, ModuleNotFoundError):
            advice = ". Put its file beside the study, or install its package."
        raise InputError(f"{subject} failed {moment}{place}: {type(error).__name__}: {error}{advice}") from error


def _imported(path: str, subject: str) -> type[nn.Module]:
    module_name, _, class_name = path.partition(":")
    # Only a process's first build imports, so what the import draws must not reach the constructor.
    with blamed(subject, "to import"), seeded("import", module_name):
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
        self.shape, self.output, self.arguments = shape, output, repr(arguments)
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
