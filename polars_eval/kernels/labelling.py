"""Cut intervals into pieces that do not overlap, and find the piece that holds a time."""

import numpy as np

from polars_eval.kernels.compiler import Array, kernel

RAISE, NULL, EARLIEST, LATEST = range(4)


@kernel
def flatten(
    offsets: Array, starts: Array, ends: Array, labels: Array, rule: int
) -> tuple[Array, Array, Array, tuple[int, int]]:
    """Give each sequence's pieces: their offsets, when each begins, and its interval or -1.

    Intervals are not empty, and are sorted by start. Under `RAISE` the work stops at the first
    two that overlap with different labels, which are given last; otherwise those are -1.
    """
    bounds = np.zeros(len(offsets), np.int64)
    begins, winners = np.empty(2 * len(starts), starts.dtype), np.empty(2 * len(starts), np.int64)
    stack = np.empty(len(starts), np.int64)
    count = 0
    for sequence in range(len(offsets) - 1):
        coming, stop = offsets[sequence], offsets[sequence + 1]
        # `longest` ends last of those begun; `rival` ends last of those with another label.
        oldest, longest, rival, depth, now = coming, coming, -1, 0, starts[coming]
        while True:
            while coming < stop and starts[coming] <= now:
                differs = labels[coming] != labels[longest]
                if ends[coming] > ends[longest]:
                    longest, rival = coming, longest if differs else rival
                elif differs and (rival < 0 or ends[coming] > ends[rival]):
                    rival = coming
                stack[depth] = coming
                depth, coming = depth + 1, coming + 1
            while depth and ends[stack[depth - 1]] <= now:
                depth -= 1
            while oldest < coming and ends[oldest] <= now:
                oldest += 1
            if not depth:
                winner = expiring = -1
            elif rule in (EARLIEST, LATEST):
                winner = expiring = oldest if rule == EARLIEST else stack[depth - 1]
            elif rival < 0 or ends[rival] <= now:
                winner = expiring = longest
            elif rule == NULL:
                winner, expiring = -1, rival
            else:
                return bounds, begins, winners, (min(longest, rival), max(longest, rival))
            begins[count], winners[count] = now, winner
            count += 1
            if coming < stop:
                now = min(starts[coming], ends[expiring]) if depth else starts[coming]
            elif depth:
                now = ends[expiring]
            else:
                break
        bounds[sequence + 1] = count
    return bounds, begins[:count], winners[:count], (-1, -1)


@kernel
def locate(sequences: Array, times: Array, offsets: Array, begins: Array, values: Array) -> Array:
    """Give the value of the last piece to begin by each time, or else the last of all `values`.

    Times tend to ascend, so the search starts from the sequence's previous piece.
    """
    located = np.full(len(times), values[-1])
    previous = offsets[:-1].copy()
    for row in range(len(times)):
        sequence, time = sequences[row], times[row]
        if sequence < 0 or time < begins[offsets[sequence]]:
            continue
        low, high = previous[sequence], offsets[sequence + 1]
        if time < begins[low]:
            low, high = offsets[sequence], low
        elif low + 1 < high and time < begins[low + 1]:
            high = low + 1
        elif low + 4 < high and time < begins[low + 4]:
            high = low + 4
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (middle, high) if begins[middle] <= time else (low, middle)
        previous[sequence], located[row] = low, values[low]
    return located


@kernel
def index_keys(known: Array, size: int) -> Array:
    """Lay out the positions of well-mixed keys in a hash table, whose size is a power of two."""
    table = np.full(size, -1)
    for position in range(len(known)):
        slot = np.int64(known[position]) & (size - 1)
        while table[slot] >= 0:
            slot = (slot + 1) & (size - 1)
        table[slot] = position
    return table


@kernel
def find_keys(keys: Array, known: Array, table: Array) -> Array:
    """Give each key's position among the known ones, or -1."""
    positions = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        slot = np.int64(keys[row]) & (len(table) - 1)
        while table[slot] >= 0 and known[table[slot]] != keys[row]:
            slot = (slot + 1) & (len(table) - 1)
        positions[row] = table[slot]
    return positions
