"""Match true events to found ones, one to one, in linear time.

Each rule takes both kinds of event in time order within their sequences, and the `spans` that
`shared_spans` gives. A found event may lie from `before` ahead of a true one to `after` past it.
It gives each true event its partner, or -1. Times may be unsigned, so the earlier of two is always
subtracted from the later.
"""

import numpy as np

from polars_eval.kernels.compiler import Array, helper, kernel


@kernel
def shared_spans(true_keys: Array, found_keys: Array) -> Array:
    """Give `(start, stop)` in both ascending arrays, for each key that both of them hold."""
    spans = np.empty((min(len(true_keys), len(found_keys)), 4), np.int64)
    count = true = found = 0
    while true < len(true_keys) and found < len(found_keys):
        key, first_true, first_found = min(true_keys[true], found_keys[found]), true, found
        while true < len(true_keys) and true_keys[true] == key:
            true += 1
        while found < len(found_keys) and found_keys[found] == key:
            found += 1
        if true > first_true and found > first_found:
            spans[count] = first_true, true, first_found, found
            count += 1
    return spans[:count]


@kernel
def earliest(spans: Array, true: Array, found: Array, before: float, after: float) -> Array:
    """Let each true event in turn take the earliest unused event in its window."""
    partners = np.full(len(true), -1)
    for first, last, start, stop in spans:
        unused = start
        for event in range(first, last):
            time = true[event]
            while unused < stop and found[unused] < time and time - found[unused] > before:
                unused += 1
            if unused < stop and (found[unused] <= time or found[unused] - time <= after):
                partners[event] = unused
                unused += 1
    return partners


@kernel
def nearest(spans: Array, true: Array, found: Array, before: float, after: float) -> Array:
    """Let each true event in turn take the nearest unused event, the earlier on a tie.

    Unused events in the past form a stack. Those in the future are only ever taken from the front.
    """
    partners = np.full(len(true), -1)
    past = np.empty(len(found), np.int64)
    for first, last, start, stop in spans:
        ahead, depth = start, 0
        for event in range(first, last):
            time = true[event]
            while ahead < stop and found[ahead] < time:
                past[depth] = ahead
                depth += 1
                ahead += 1
            early = depth > 0 and time - found[past[depth - 1]] <= before
            late = ahead < stop and found[ahead] - time <= after
            if early and not (late and found[ahead] - time < time - found[past[depth - 1]]):
                depth -= 1
                partners[event] = past[depth]
            elif late:
                partners[event] = ahead
                ahead += 1
    return partners


@kernel
def optimal(spans: Array, true: Array, found: Array, before: float, after: float) -> Array:
    """Find the most matches and, among those, the least total distance.

    On a line, some best matching keeps order and leaves no event unmatched between the two ends
    of a pair. It is therefore made of *blocks*: stretches of consecutive events in which the k-th
    true one takes the k-th found one, and the same kind leads in every pair. At most one block
    ends at each event, so one sweep finds the best choice of blocks.
    """
    partners = np.full(len(true), -1)
    for first, last, start, stop in spans:
        own_true, own_found = true[first:last], found[start:stop]
        trues = _merge(own_true, own_found)
        opens, costs = np.full(len(trues), -1), np.zeros(len(trues))
        _find_blocks(trues, own_true, own_found, after, opens, costs)
        _find_blocks(np.arange(len(trues)) - trues, own_found, own_true, before, opens, costs)
        chosen = _choose_blocks(opens, costs)
        end = len(trues) - 1
        while end > 0:
            begin = opens[end] if chosen[end] else end - 1
            if chosen[end]:
                for event in range(trues[begin], trues[end]):
                    partners[first + event] = start + event + begin - 2 * trues[begin]
            end = begin
    return partners


@helper
def _merge(true: Array, found: Array) -> Array:
    """Count the true events among the first k events of either kind, for each k from 0."""
    trues = np.zeros(len(true) + len(found) + 1, np.int64)
    for seen in range(len(trues) - 1):
        one, other = trues[seen], seen - trues[seen]
        is_true = other == len(found) or (one < len(true) and true[one] <= found[other])
        trues[seen + 1] = one + is_true
    return trues


@helper
def _find_blocks(
    leads: Array, leader: Array, follower: Array, reach: float, opens: Array, costs: Array
) -> None:
    """Record, at its end, the beginning and cost of each block whose pairs are within `reach`.

    Blocks nest like brackets, which a leader opens and a follower closes. A block pairs leader i
    with follower i + shift, so it is allowed if none of its leaders has less `room` than that.
    """
    begins = np.empty(len(leader), np.int64)
    room = np.empty(len(leader), np.int64)
    inner_cost = np.empty(len(leader))
    depth = reached = 0
    for seen in range(len(leads) - 1):
        lead, follow = leads[seen], seen - leads[seen]
        if leads[seen + 1] > lead:
            time = leader[lead]
            while reached < len(follower) and (
                follower[reached] <= time or follower[reached] - time <= reach
            ):
                reached += 1
            begins[depth], room[depth], inner_cost[depth] = seen, reached - 1 - lead, 0.0
            depth += 1
        elif depth:
            depth -= 1
            # Pairing by brackets costs the same in total as pairing in order.
            cost = inner_cost[depth] + (follower[follow] - leader[leads[begins[depth]]])
            if room[depth] >= follow + 1 - lead:
                opens[seen + 1], costs[seen + 1] = begins[depth], cost
            if depth:
                room[depth - 1] = min(room[depth - 1], room[depth])
                inner_cost[depth - 1] += cost


@helper
def _choose_blocks(opens: Array, costs: Array) -> Array:
    """Say for each k whether the best matching of the first k events ends with a block."""
    chosen = np.zeros(len(opens), np.bool_)
    matched, total = np.zeros(len(opens), np.int64), np.zeros(len(opens))
    for end in range(1, len(opens)):
        matched[end], total[end] = matched[end - 1], total[end - 1]
        begin = opens[end]
        if begin >= 0:
            count, cost = matched[begin] + end - begin, total[begin] + costs[end]
            if count > matched[end] or (count == matched[end] and cost < total[end]):
                chosen[end], matched[end], total[end] = True, count, cost
    return chosen
