"""The labeling filter: Hofstetter's thesis, section 3.3, in a state of fixed size.

Events are numbered as they come, and an event's age is the number of events since. The thesis's map (eq. 3.19) is a
table of buckets, each holding the last two events that hashed there. Its groups are trees over a ring of the last RING
events. Numbers, times and sums wrap; only their differences are used.

A block of events goes through three short loops. They hardly branch, which suits a desktop processor, and each needs
few registers, which suits a Cortex-M0+.
"""

from midge_core.viper import const, ptr8, ptr16, ptr32, uint, unrolled, viper

__all__ = ["HELD", "LABELING_WORDS", "RING", "ROW", "TICK_BITS", "WINDOW", "label_events"]

# An input word is key << TICK_BITS | ticks since the last event; see midge_core.labeling.event_word.
TICK_BITS = const(8)
TICK_MASK = const((1 << TICK_BITS) - 1)
ROW = const(3331)  # above 2048, and such that pixels that share a bucket lie 48 or more apart
RIGHT = const(1 << TICK_BITS)  # from a pixel's word to its neighbour's
DOWN = const(2 * ROW << TICK_BITS)

BUCKET_BITS = const(12)  # the key's low bits; the rest is its tag
BUCKET_COUNT = const(1 << BUCKET_BITS)
TAG_BITS = const(32 - TICK_BITS - BUCKET_BITS)
TAG_MASK = const(-1 << (32 - TAG_BITS))
RING_BITS = const(12)
RING = const(1 << RING_BITS)
BLOCK = const(32)
CROWDED = const(384)  # from here on, looking for lone events first costs more than it saves

# Offsets into the state, in words.
NEWER = const(0)  # each bucket's last event, as tag plus number
OLDER = const(NEWER + 1)  # next to it, the one before
GROUPS = const(NEWER + 2 * BUCKET_COUNT)  # at a root: (sum of times << RING_BITS) + size
PARENTS = const(2 * (GROUPS + RING))  # in halfwords; a root is its own parent
LINKS = const(GROUPS + RING + RING // 2)  # (number << RING_BITS) + its neighbour's age at the block's last event
BLOCK_TIMES = const(LINKS + 4 * BLOCK)  # the clock as each block of the ring began
NUMBER = const(BLOCK_TIMES + RING // BLOCK)  # of the next event
CLOCK = const(NUMBER + 1)
TAIL = const(NUMBER + 2)  # the number of the oldest event that can still be a neighbour
LINK_COUNT = const(NUMBER + 3)  # so far in this block
SPARSE = const(NUMBER + 4)
WINDOW = const(NUMBER + 5)  # in ticks, under TICK_MASK; set by the caller
HELD = const(NUMBER + 6)  # flags of earlier events at the front of `keep`; set by the caller
LABELING_WORDS = const(NUMBER + 7)


def begin_block(state: ptr32, number: int) -> None:
    """Move the tail past blocks that are two windows old or about to be overwritten, and make the new nodes roots."""
    clock, tail, horizon = state[CLOCK], state[TAIL], 2 * state[WINDOW]
    state[BLOCK_TIMES + number // BLOCK % (RING // BLOCK)] = clock
    if number - tail == RING:
        tail += BLOCK
    while tail != number and clock - state[BLOCK_TIMES + (tail // BLOCK + 1) % (RING // BLOCK)] > horizon:
        tail += BLOCK
    state[TAIL] = tail
    state[SPARSE] = int(number - tail + 16 * state[LINK_COUNT] < CROWDED)
    state[LINK_COUNT] = 0
    first = number % RING
    two_nodes = first | (first + 1) << 16
    for word in unrolled(BLOCK // 2):
        state[PARENTS // 2 + first // 2 + word] = two_nodes
        two_nodes += 2 | 2 << 16


def start_groups(words: ptr32, first: int, end: int, state: ptr32, keep: ptr8) -> None:
    """Each event starts as a group of one."""
    clock, held, index_to_node = state[CLOCK], state[HELD], state[NUMBER] % RING - first
    for index in range(first, end):
        clock += words[index] & TICK_MASK
        state[GROUPS + index_to_node + index] = (clock << RING_BITS) + 1
        keep[held + index] = 0
    state[CLOCK] = clock


def bucket(pixel: int) -> int:
    return (pixel >> TICK_BITS) % BUCKET_COUNT * 2


def insert(state: ptr32, pixel: int, number: int) -> None:
    place = bucket(pixel)
    state[OLDER + place] = state[NEWER + place]
    state[NEWER + place] = (pixel & TAG_MASK) + number


def touched(state: ptr32, pixel: int, tail: int) -> int:
    """Whether any event since the tail went into a pixel's bucket."""
    return int(uint((state[NEWER + bucket(pixel)] - tail) << TAG_BITS) < uint(RING << TAG_BITS))


def skip_lone_events(words: ptr32, index: int, end: int, state: ptr32, index_to_number: int) -> int:
    """Insert events until one may have a neighbour, and return its index."""
    tail = state[TAIL]
    while index < end:
        pixel = words[index]
        if touched(state, pixel - RIGHT, tail) or touched(state, pixel + RIGHT, tail):
            break
        if touched(state, pixel - DOWN, tail) or touched(state, pixel + DOWN, tail):
            break
        insert(state, pixel, index_to_number + index)
        index += 1
    return index


def link(state: ptr32, links: int, pixel: int, number: int, last: int, reach: int) -> int:
    """Note a pixel's last event, and count the note if that is in reach. One subtraction checks both tag and age."""
    place, now = bucket(pixel), (pixel & TAG_MASK) + last
    newer, older = now - state[NEWER + place], now - state[OLDER + place]
    age = newer if uint(newer) < uint(older) else older
    state[LINKS + links] = (number << RING_BITS) + age
    return links + int(uint(age) <= uint(reach))


def find_links(words: ptr32, index: int, end: int, state: ptr32) -> int:
    """Pair each event with the recent events of its polarity at the four pixels next to it."""
    index_to_number, last, sparse = state[NUMBER] - index, state[NUMBER] | (BLOCK - 1), state[SPARSE]
    links, reach = 0, last - state[TAIL]
    while index < end:
        stop = end
        if sparse:
            index = skip_lone_events(words, index, end, state, index_to_number)
            stop = min(index + 1, end)
        for each in range(index, stop):
            pixel, number = words[each], index_to_number + each
            insert(state, pixel, number)
            links = link(state, links, pixel - RIGHT, number, last, reach)
            links = link(state, links, pixel + RIGHT, number, last, reach)
            links = link(state, links, pixel - DOWN, number, last, reach)
            links = link(state, links, pixel + DOWN, number, last, reach)
        index = stop
    state[LINK_COUNT] += links
    return links


def find_root(parents: ptr16, node: int) -> int:
    root = parents[PARENTS + parents[PARENTS + node]]  # two steps unasked spare most of the loop's branches
    while parents[PARENTS + root] != root:
        root = parents[PARENTS + root]
    parents[PARENTS + node] = root
    return root


def mean_is_close(group: int, now: int, window: int) -> int:
    """Eq. 3.20 and 3.21 without the division. Times are Q12, so this is exact while size * age is under 2^20."""
    size = group % RING
    return int(uint(now * size - (group - size)) <= uint(window * size))


def merge_groups(state: ptr32, links: int, keep: ptr8, first: int) -> None:
    """Eq. 3.22 to 3.24. When `merge` is 0 every store below writes back what was there."""
    parents = ptr16(state)
    window, node_to_position = state[WINDOW] << RING_BITS, state[HELD] + first - state[NUMBER] % RING
    previous_node, now = -1, 0
    for index in range(links):
        node, age = (state[LINKS + index] >> RING_BITS) % RING, state[LINKS + index] % RING
        alone = state[GROUPS + node] - 1  # the event's own time, until its first link
        now = now if node == previous_node else alone
        previous_node = node
        root, own_root = find_root(parents, ((node | BLOCK - 1) - age) % RING), parents[PARENTS + node]
        group, root_age = state[GROUPS + root], (node - root) % RING
        intact = int(root_age < RING - BLOCK)  # or this block has overwritten it
        merge = mean_is_close(group, now, window) & int(root != own_root) & intact
        state[GROUPS + root] = group + (state[GROUPS + own_root] & -merge)
        merged = root if merge else own_root
        parents[PARENTS + own_root] = merged
        parents[PARENTS + node] = merged
        position = node_to_position + node
        keep[position] |= merge
        if root_age <= position:  # the rest of a group have passed already
            keep[position - root_age] |= merge


@viper
def label_events(words: ptr32, count: int, state: ptr32, keep: ptr8) -> int:
    """Set keep[HELD + i] to whether event i is in a group of two or more, and raise earlier flags that now are."""
    first = 0
    while first < count:
        number = state[NUMBER]
        if number % BLOCK == 0:
            begin_block(state, number)
        end = min(first + BLOCK - number % BLOCK, count)
        start_groups(words, first, end, state, keep)
        merge_groups(state, find_links(words, first, end, state), keep, first)
        state[NUMBER] = number + end - first
        first = end
    return 0
