"""Speed, applied around a plain network. Its parameters, `state_dict` and mathematics stay as they are."""

import torch

from ablation.models.block import Block
from ablation.models.crnn import CRNN


def accelerate(model: CRNN, device: torch.device) -> None:
    """Makes the network take the fastest path that the device has. A later copy of it takes the same path."""
    if device.type == "cuda":
        from ablation.models.cuda import block_path

        for block in model.modules():
            if isinstance(block, Block):
                block.path = block_path(device)
        model.rnn.flatten_parameters()
