"""Replays the training step as one CUDA graph, which saves launching its kernels one by one."""

import logging
from collections.abc import Callable

import torch
from torch import Tensor

from ablation.training.augmentation import Draws
from ablation.training.batches import Batch
from ablation.training.devices import is_out_of_memory

WARM_UP_STEPS = 3
NO_GRAPHS = "ABLATION_NO_CUDA_GRAPHS"

log = logging.getLogger(__name__)


def _tensors(batch: Batch) -> list[Tensor]:
    return [batch.mel_BTF, batch.frame_STK, batch.tags_WK, *batch.draws]


class Graphed:
    """Each call makes exactly one update: the first few directly, and the rest by replay."""

    def __init__(self, update: Callable[[Batch], None]) -> None:
        self.update = update
        self.calls = 0
        self.side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self.graph: torch.cuda.CUDAGraph | None = None
        self.inputs: list[Tensor] = []

    def __call__(self, batch: Batch) -> None:
        self.calls += 1
        if self.calls <= WARM_UP_STEPS:  # compilation, cuDNN's search and Adam's moments must precede the capture
            self.side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.side):
                self.update(batch)
            torch.cuda.current_stream().wait_stream(self.side)
            return
        if self.calls == WARM_UP_STEPS + 1:
            self._capture(batch)
        if self.graph is None:
            self.update(batch)
            return
        for fixed, fresh in zip(self.inputs, _tensors(batch), strict=True):
            fixed.copy_(fresh)
        self.graph.replay()

    def _capture(self, batch: Batch) -> None:
        self.inputs = [tensor.clone() for tensor in _tensors(batch)]
        mel_BTF, frame_STK, tags_WK, *draws = self.inputs
        graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, stream=self.side, capture_error_mode="thread_local"):
                self.update(Batch(mel_BTF, frame_STK, tags_WK, Draws(*draws)))
        except RuntimeError as error:
            torch.cuda.set_stream(stream)  # a failed capture leaves its own stream current
            if is_out_of_memory(error):
                raise
            log.warning("Training without a CUDA graph, which could not be captured: %s", error)
        else:
            self.graph = graph
