"""Arrays that hold many groups of unequal size, one after another."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def expand(first: Ints, stop: Ints) -> tuple[Ints, Ints]:
    """Every (i, j) with `first[i] <= j < stop[i]`, in order."""
    count = np.maximum(stop - first, 0)
    owner = np.repeat(np.arange(len(first)), count)
    return owner, np.arange(len(owner)) + (first - np.cumsum(count) + count)[owner]


def keyed(group: Ints, time: Floats) -> NDArray[np.complex128]:
    """Keys that order by group and then by time, as NumPy orders complex numbers.

    Adding an offset per group to the times would round them, and ties decide scores.
    """
    key = np.empty(len(group), np.complex128)
    key.real, key.imag = group, time
    return key


def merge(group: Ints, onset: Floats, offset: Floats) -> tuple[Ints, Floats, Floats]:
    """Join each group's overlapping intervals, and sort them. Empty ones go; those that only touch stay apart."""
    lasting = np.flatnonzero(offset > onset)
    order = lasting[np.argsort(keyed(group[lasting], onset[lasting]), kind="stable")]
    group, onset, offset = group[order], onset[order], offset[order]
    if not ((group[1:] == group[:-1]) & (onset[1:] < offset[:-1])).any():
        return group, onset, offset
    reach = np.maximum.accumulate(keyed(group, offset))
    opens = np.flatnonzero(np.r_[True, keyed(group, onset)[1:] >= reach[:-1]])
    return group[opens], onset[opens], np.maximum.reduceat(offset, opens)
