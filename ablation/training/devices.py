"""The device that a worker was given, and the precision that it trains in there."""

import ctypes
import os
import platform
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ablation.errors import AblationError, InputError
from ablation.runs.job import GPU_EXPECTED

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


@dataclass(frozen=True)
class Device:
    torch: torch.device
    precision: str

    @classmethod
    def choose(cls, precision: str) -> "Device":
        cuda = torch.cuda.is_available()
        if os.environ.get(GPU_EXPECTED) and not cuda:
            card = os.environ.get("CUDA_VISIBLE_DEVICES", "unnamed")
            raise AblationError(
                f"This run was given a GPU ({card}), but torch {torch.__version__} cannot use it. Check the driver and "
                'torch\'s CUDA build, or train on the CPU with CUDA_VISIBLE_DEVICES="" or resources.slurm.gpus=0.'
            )
        native = cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        if precision == "bfloat16" and not native:
            raise InputError("training.precision is bfloat16, which needs a GPU that has it natively. Use auto.")
        if cuda:
            torch.backends.cudnn.benchmark = True
            torch.backends.cudnn.allow_tf32 = False  # float32 means float32
        return cls(
            torch.device("cuda" if cuda else "cpu"), "bfloat16" if native and precision != "float32" else "float32"
        )

    @classmethod
    def for_inference(cls, trained_in: str) -> "Device":
        """A trained network runs anywhere, also where it could not have been trained."""
        return cls.choose("float32" if trained_in == "float32" else "auto")

    @property
    def is_cuda(self) -> bool:
        return self.torch.type == "cuda"

    @property
    def name(self) -> str:
        if self.is_cuda:
            return str(torch.cuda.get_device_name())
        info = Path("/proc/cpuinfo")
        models = [line for line in info.read_text().splitlines() if "model name" in line] if info.exists() else []
        return f"{models[0].partition(':')[2].strip() if models else platform.machine()} CPU"

    def autocast(self) -> AbstractContextManager[object]:
        # A CUDA graph cannot replay weights that were cast once and cached.
        return torch.autocast(self.torch.type, torch.bfloat16, self.precision == "bfloat16", cache_enabled=False)

    def receive(self, x: Tensor) -> Tensor:
        """Copy to the device without waiting for the work that is queued there."""
        return x.pin_memory().to(self.torch, non_blocking=True) if self.is_cuda and not x.is_cuda else x

    def wait(self) -> None:
        if self.is_cuda:
            torch.cuda.synchronize()


def is_out_of_memory(error: BaseException) -> bool:
    """The CPU's allocator, CUDA's runtime, cuBLAS and cuDNN say it in words, and not by type."""
    words = ("can't allocate memory", "out of memory", "ALLOC_FAILED", "ALLOCATION_FAILED")
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(word in str(error) for word in words)


def tune_process(threads: int) -> None:
    """Fix the thread count, and keep freed memory: mapping it afresh at each step costs a third of a CPU's time."""
    torch.set_num_threads(threads)
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, -1)
