"""Blocks on a GPU: channels last, and compiled where the machine can compile."""

import functools
import logging
from collections.abc import Callable

import torch
from torch import Tensor

from ablation.models.block import Block
from ablation.models.fdy import FrequencyDynamicConvolution

_log = logging.getLogger(__name__)

# Each block is compiled for the student, the teacher and every batch size of inference, and all share one function.
_COMPILATIONS = 256


def channels_last(block: Block, x_BCTF: Tensor, key: int | None) -> Tensor:
    """The block's equations in the layout that tensor cores read. It never waits for the device."""
    x_BCTF = x_BCTF.contiguous(memory_format=torch.channels_last)
    # Mixing first trades arithmetic for memory traffic, which pays in float32 and not on tensor cores.
    if isinstance(block.convolution, FrequencyDynamicConvolution) and not torch.is_autocast_enabled("cuda"):
        y_BCTF = block.convolution.with_mixed_kernels(x_BCTF)
    else:
        y_BCTF = block.convolution(x_BCTF)
    return block.from_convolved(y_BCTF.contiguous(memory_format=torch.channels_last), key)


@functools.cache
def block_path(device: torch.device) -> Callable[[Block, Tensor, int | None], Tensor]:
    """`channels_last`, compiled if a trial function compiles and runs on the device."""
    try:
        torch.compile(lambda x: x.sigmoid() * x, fullgraph=True)(torch.ones(8, device=device))
    except Exception as error:  # no C compiler, no Triton, an old card, a read-only cache: each has its own type
        _log.warning("Blocks run uncompiled, because torch.compile does not work here: %s", error)
        return channels_last
    compiled = torch.compile(channels_last, dynamic=False)

    def path(block: Block, x_BCTF: Tensor, key: int | None) -> Tensor:
        # A user's module that the compiler cannot digest must still train, uncompiled.
        with torch._dynamo.config.patch(
            recompile_limit=_COMPILATIONS, accumulated_recompile_limit=_COMPILATIONS, suppress_errors=True
        ):
            return compiled(block, x_BCTF, key)

    return path
