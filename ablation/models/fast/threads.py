"""Running calls side by side, on torch's own threads.

After each of torch's operations its OpenMP threads spin for milliseconds, so a second pool would find the cores taken.
"""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch

_Entry = ctypes.CFUNCTYPE(None, ctypes.py_object)
_ENTRY = _Entry(lambda work: work())
_TORCH = ctypes.CDLL(torch._C.__file__)  # symbols are also found in the libraries that it links
HAS_OPENMP = hasattr(_TORCH, "GOMP_parallel_start")


def together(function: Callable[..., None], calls: list[tuple[object, ...]]) -> None:
    """Calls the function, which must release the GIL, with each tuple of arguments. All have ended when it returns."""
    if len(calls) == 1:
        function(*calls[0])
    elif HAS_OPENMP:
        _on_torchs_threads(function, list(calls))
    else:
        with ThreadPoolExecutor(len(calls)) as pool:
            list(pool.map(lambda call: function(*call), calls))


def _on_torchs_threads(function: Callable[..., None], waiting: list[tuple[object, ...]]) -> None:
    failures: list[BaseException] = []

    def work() -> None:
        while True:  # OpenMP may grant fewer threads than it is asked for
            try:
                call = waiting.pop()
            except IndexError:
                return
            try:
                function(*call)
            except BaseException as error:  # ctypes would print it and carry on
                failures.append(error)

    # With this pair of calls our own share runs as ordinary Python, where a signal's exception is not lost.
    arguments = _ENTRY, ctypes.py_object(work), torch.get_num_threads()
    try:
        _TORCH.GOMP_parallel_start(*arguments)
        work()
    finally:
        _TORCH.GOMP_parallel_end()
    if failures:
        raise failures[0]
