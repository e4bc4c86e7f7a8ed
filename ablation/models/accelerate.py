"""Speed, applied around a plain network. Its parameters, `state_dict` and mathematics stay as they are."""

import torch

from ablation.models.crnn import CRNN


def accelerate(model: CRNN, device: torch.device) -> None:
    """Makes the network take the fastest path that the device has. A later copy of it takes the same path."""
    if device.type == "cpu":
        from ablation.models.fast import paths  # loads numba

        model.recurrence = paths.recurrent_path
        for block in model.each_block():
            block.path = paths.block_path
    elif device.type == "cuda":
        from ablation.models import cuda

        model.rnn.flatten_parameters()  # a copy's weights are scattered, and cuDNN would gather them at every call
        for block in model.each_block():
            block.path = cuda.block_path(device)
