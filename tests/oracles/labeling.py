"""Hofstetter's thesis, section 3.3, step by step, with unbounded memory."""

import numpy as np

import midge


def kept_by_thesis(events, window_us=50):
    events = events.tolist()
    m, group_of = {}, {}
    for e, (t, x, y, polarity) in enumerate(events):
        current = group_of[e] = [e]  # step 1
        m[polarity, x, y] = current  # eq. 3.19
        for dx, dy in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            other = m.get((polarity, x + dx, y + dy))
            if other is None or other is current:
                continue
            total = sum(events[member][0] for member in other)
            if abs(t * len(other) - total) <= window_us * len(other):  # eq. 3.20 and 3.21, without rounding
                current += other  # eq. 3.22
                for member in other:
                    _, member_x, member_y, _ = events[member]
                    m[polarity, member_x, member_y] = group_of[member] = current  # eq. 3.23
    return np.array([len(group_of[e]) >= 2 for e in range(len(events))], bool)  # eq. 3.24


def filtered(events, width, height, cuts=(), **options):
    labeling = midge.LabelingFilter(width, height, **options)
    return np.concatenate([*map(labeling.process, np.split(events, cuts)), labeling.flush()])


def kept_by_filter(events, width, height, **options):
    """midge's output as a flag for each input event."""
    kept = iter(filtered(events, width, height, **options).tolist())
    flags, wanted = [], next(kept, None)
    for event in events.tolist():
        flags.append(event == wanted)
        wanted = next(kept, None) if flags[-1] else wanted
    assert wanted is None, "the output is not a subsequence of the input"
    return np.array(flags, bool)
