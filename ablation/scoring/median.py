"""The median filter along time, with SciPy's reflecting edges."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Up to this length, whole-array minima and maxima beat SciPy's heap.
LONGEST_BY_ELIMINATION = 11
VALUES_IN_CACHE = 1 << 14


def median_filter(x_NT: NDArray[Any], length: int) -> NDArray[Any]:
    """Filter each row. Thresholding commutes with a median, so flags may stand in for scores."""
    if length == 1:
        return x_NT
    varying = np.flatnonzero((x_NT != x_NT[:, :1]).any(axis=1))
    if not len(varying):
        return x_NT
    padded = np.pad(x_NT[varying], ((0, 0), (length // 2, length // 2)), mode="symmetric")
    # With their margins, the rows can be filtered as one long signal.
    signal = np.concatenate([padded.ravel(), np.zeros(length - 1, x_NT.dtype)])
    medians = _majority if x_NT.dtype == bool else _eliminate if length <= LONGEST_BY_ELIMINATION else _rank
    filtered_NT = x_NT.copy()
    filtered_NT[varying] = medians(signal, length).reshape(padded.shape)[:, : x_NT.shape[1]]
    return filtered_NT


def _majority(signal: NDArray[Any], length: int) -> NDArray[Any]:
    """Count each window's votes as a sum of blocks whose widths are the powers of two in `length`."""
    block = signal.astype(np.min_scalar_type(length))
    votes = block[: len(signal) - length + 1].copy()
    for width in (1 << bit for bit in range(1, length.bit_length())):
        block = block[: -width // 2] + block[width // 2 :]
        if length & width:
            votes += block[length % width :][: len(votes)]
    return np.asarray(votes > length // 2)


def _eliminate(signal: NDArray[Any], length: int) -> NDArray[Any]:
    """Among more than half of a window's values, neither extreme is its median: drop both, and take in the next."""
    medians = np.empty(len(signal) - length + 1, signal.dtype)
    for start in range(0, len(medians), VALUES_IN_CACHE):
        stop = min(start + VALUES_IN_CACHE, len(medians))
        taps = [signal[start + shift : stop + shift] for shift in range(length)]
        held = taps[: length // 2 + 1]
        for tap in taps[length // 2 + 1 :]:
            low, high = np.minimum(held[0], tap), np.maximum(held[0], tap)
            held = held[1:]
            for i, value in enumerate(held):
                low, value = np.minimum(low, value), np.maximum(low, value)
                high, held[i] = np.maximum(high, value), np.minimum(high, value)
        medians[start:stop] = held[0]
    return medians


def _rank(signal: NDArray[Any], length: int) -> NDArray[Any]:
    from scipy import ndimage

    return np.asarray(ndimage.median_filter(signal, length)[length // 2 : -(length // 2)])
