import pytest
import torch

from ablation.errors import AblationError
from ablation.runs.job import GPU_EXPECTED
from ablation.training.devices import Device, is_out_of_memory


@pytest.mark.parametrize(
    ("gpu", "native", "asked", "precision"),
    [
        (False, False, "auto", "float32"),
        (True, False, "auto", "float32"),
        (True, True, "auto", "bfloat16"),
        (True, True, "float32", "float32"),
    ],
)
def test_bfloat16_is_used_only_where_it_is_native(monkeypatch, gpu, native, asked, precision):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: native or including_emulation)
    device = Device.choose(asked)
    assert (device.is_cuda, device.precision) == (gpu, precision)


def test_a_worker_without_the_gpu_that_it_needs_says_so(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(AblationError, match="natively"):
        Device.choose("bfloat16")
    assert Device.for_inference("bfloat16").precision == "float32"
    monkeypatch.setenv(GPU_EXPECTED, "1")
    with pytest.raises(AblationError, match="was given a GPU"):
        Device.choose("auto")


def test_lack_of_memory_is_told_from_other_errors():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**60, dtype=torch.uint8)
    assert is_out_of_memory(raised.value)
    assert is_out_of_memory(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"))
    assert not is_out_of_memory(RuntimeError("shapes cannot be multiplied"))
