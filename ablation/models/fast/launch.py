"""Compiling kernels, and running one on as many threads as torch uses."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numba
import torch
from numba.core.registry import cpu_target
from torch import Tensor

from ablation.models.fast.threads import together

Kernel = Callable[..., None]

_HERE = Path(__file__).parent
_INLINED = ("simd.py", "elementwise.py", "ending.py", "gemm.py", "../randomness.py")
TARGET: tuple[str, str, str] = cpu_target.target_context.codegen().magic_tuple()
"""The platform, the CPU and its features."""
_SOURCES = b"".join((_HERE / name).read_bytes() for name in _INLINED)
_VERSION = hashlib.sha256(_SOURCES + repr(TARGET).encode()).hexdigest()[:8]


def versioned(function: Kernel) -> Kernel:
    """Numba's cache watches only a kernel's own file, so the name it is cached under vouches for the others.

    The name also keeps unlike nodes of a cluster, which may compile at the same time, out of each other's files.
    """
    function.__qualname__ += f"_{_VERSION}"
    return function


def kernel(function: Kernel) -> Kernel:
    """Compiles at the first call, and keeps the machine code on disk."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Kernel = numba.njit(**options)(versioned(function))
    return compiled


@dataclass(frozen=True)
class Private:
    """Memory of which each thread gets its own row."""

    rows: Tensor


class Crew:
    """Threads that share `items` pieces of work in fixed ranges, so that sums repeat bit for bit."""

    def __init__(self, items: int) -> None:
        self.items, self.threads = items, max(1, min(items, torch.get_num_threads()))

    def scratch(self, size: int) -> Private:
        return Private(torch.empty(self.threads, -(-size // 16) * 16, dtype=torch.float32, device="cpu"))

    def zeros(self, *shape: int) -> Private:
        return Private(torch.zeros(self.threads, *shape, dtype=torch.float32, device="cpu"))

    def run(self, function: Kernel, *arguments: Any) -> None:
        """Calls `function(first, last, *arguments)` once per thread. A tensor becomes its address, and None 0."""
        calls = [
            (
                self.items * thread // self.threads,
                self.items * (thread + 1) // self.threads,
                *[value if type(value) is int else _lowered(value, thread) for value in arguments],
            )
            for thread in range(self.threads)
        ]
        together(function, calls)


def _lowered(value: Any, thread: int) -> Any:
    if isinstance(value, Private):
        return value.rows.data_ptr() // 4 + thread * value.rows.stride(0)
    if isinstance(value, Tensor):
        if value.dtype is not torch.float32 or not value.is_cpu:
            raise TypeError(f"The fast path takes float32 on the CPU, not {value.dtype} on {value.device}.")
        return value.data_ptr() // 4
    return 0 if value is None else value
