"""Random numbers that depend on what they are for, and not on what was drawn before."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import functional

# The multipliers of Chris Wellons's public-domain "lowbias32" hash, as signed 32-bit numbers.
MULTIPLIERS = (0x7FEB352D, 0x846CA68B - 2**32)


def derive(*purpose: int | str) -> int:
    """A 63-bit key that is the same for the same purpose in every process."""
    return int.from_bytes(hashlib.blake2b(repr(purpose).encode(), digest_size=8).digest()) >> 1


def fresh_key() -> int:
    """A key from torch's CPU generator."""
    return int(torch.randint(2**62, ()))


@contextmanager
def seeded(*purpose: int | str) -> Iterator[None]:
    """Inside, torch's CPU generator follows from the purpose alone. Afterwards it is as it was."""
    state = torch.get_rng_state()
    torch.default_generator.manual_seed(derive(*purpose))
    try:
        yield
    finally:
        torch.set_rng_state(state)


def mask_terms(share: float, key: int) -> tuple[int, int, int]:
    """A mask's start, salt and threshold, as signed 32-bit numbers. A value stays if its hash reaches the threshold."""
    return key % 2**31, key >> 32, int(share * 2**32) - 2**31


def dropout(x: Tensor, share: float, key: int | None) -> Tensor:
    """Dropout whose mask is a hash of the key and each value's index, so a kernel can redo it without storing it.

    Without a key, as on a GPU, it is torch's own.
    """
    if share == 0:
        return x
    if key is None:
        return functional.dropout(x, share)
    start, salt, threshold = mask_terms(share, key)
    bits = torch.arange(x.numel(), dtype=torch.int32).add_(start)
    bits.bitwise_xor_((bits >> 16).bitwise_and_(0xFFFF)).mul_(MULTIPLIERS[0]).add_(salt)
    bits.bitwise_xor_((bits >> 15).bitwise_and_(0x1FFFF)).mul_(MULTIPLIERS[1])
    return x * (bits >= threshold).view(x.shape) / (1 - share)
