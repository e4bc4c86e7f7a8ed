"""Every random draw is a function of the seed, its purpose and the step.

So a checkpoint holds every stream by holding the step, and nothing that one part draws can shift
another's numbers: variants of one seed see the same batches.
"""

import random
import zlib

import numpy as np
import torch


def stream(seed: int, purpose: str, step: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), step])


def seed_globals(seed: int, purpose: str, step: int, device: torch.device) -> None:
    """Seed the generators from which dropout and users' modules draw."""
    value = int(stream(seed, purpose, step).integers(2**32))
    random.seed(value)
    np.random.seed(value)
    torch.default_generator.manual_seed(value)
    if device.type == "cuda":
        torch.cuda.manual_seed(value)
