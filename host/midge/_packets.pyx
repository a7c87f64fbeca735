# cython: language_level=3, boundscheck=False, cdivision=True, wraparound=False
"""The loops over every event of a source: checks, packing, plain text and EVT 2.0.

NumPy's loops are slow on packed records, and importing Numba takes longer than reading most files.
"""

from cpython.buffer cimport PyBUF_STRIDED_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int8_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    MAX_DIGITS = 18  # that always fit 64 bits
    EVT2_ON = 1  # a word's kind is its top four bits; 0 is OFF
    EVT2_TIME_HIGH = 8
cdef double EXACT_IN_A_DOUBLE = 2.0**53

cdef packed struct Event:
    int64_t t
    uint16_t x
    uint16_t y
    uint8_t p

ctypedef fused Pixel:
    uint16_t
    uint32_t
    int64_t

ctypedef fused Polarity:
    int8_t
    uint8_t
    int64_t


cdef struct Column:  # of any stride and alignment
    char *data
    Py_ssize_t count
    Py_ssize_t stride


cdef Column column_of(object array, Py_ssize_t item_bytes) except *:
    """Valid while the caller holds `array`. A typed memoryview would cost more than a small packet does."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDED_RO)
    try:
        if view.ndim != 1 or view.itemsize != item_bytes:
            raise ValueError(f"not a 1-D array of {item_bytes}-byte items")
        return Column(<char *>view.buf, view.shape[0], view.strides[0])
    finally:
        PyBuffer_Release(&view)


cdef inline Event *event_at(Column events, Py_ssize_t index) noexcept nogil:
    return <Event *>(events.data + index * events.stride)


def is_ordered(t_us, int64_t previous_us):
    cdef Column times = column_of(t_us, sizeof(int64_t))
    cdef int64_t stamp_us
    cdef Py_ssize_t index
    for index in range(times.count):
        memcpy(&stamp_us, times.data + index * times.stride, sizeof(stamp_us))
        if stamp_us < previous_us:
            return False
        previous_us = stamp_us
    return True


def extent_of(packet):
    cdef Column events = column_of(packet, sizeof(Event))
    cdef uint16_t x = 0, y = 0
    cdef Event *event
    cdef Py_ssize_t index
    for index in range(events.count):
        event = event_at(events, index)
        if event.x > x or event.y > y:  # seldom, so this beats a chain of maxima
            x, y = max(x, event.x), max(y, event.y)
    return x + 1, y + 1


def count_on(packet):
    cdef Column events = column_of(packet, sizeof(Event))
    cdef Py_ssize_t index, count = 0
    for index in range(events.count):
        count += event_at(events, index).p != 0
    return count


cdef int64_t fill(Column events, Column t_us, Column x, Column y, Column p, Pixel column, Polarity sign) noexcept nogil:
    """The last two arguments only choose the types."""
    cdef Pixel row
    cdef Event *event
    cdef int64_t stamp_us, pixel_bits = 0
    cdef Py_ssize_t index
    for index in range(events.count):
        memcpy(&stamp_us, t_us.data + index * t_us.stride, sizeof(stamp_us))
        memcpy(&column, x.data + index * x.stride, sizeof(column))
        memcpy(&row, y.data + index * y.stride, sizeof(row))
        memcpy(&sign, p.data + index * p.stride, sizeof(sign))
        event = event_at(events, index)
        event.t, event.x, event.y, event.p = stamp_us, <uint16_t>column, <uint16_t>row, sign > 0
        pixel_bits |= column | row
    return pixel_bits


cdef int64_t fill_for(Column events, Column t_us, Column x, Column y, object polarity, Pixel kind) except? -2:
    cdef Column p = column_of(polarity, polarity.itemsize)
    if not events.count == t_us.count == x.count == y.count == p.count:
        raise ValueError("the columns differ in length")
    if polarity.itemsize == sizeof(int64_t):
        return fill(events, t_us, x, y, p, kind, <int64_t>0)
    if polarity.dtype.kind == "i":
        return fill(events, t_us, x, y, p, kind, <int8_t>0)
    return fill(events, t_us, x, y, p, kind, <uint8_t>0)


def interleave(packet, t_us, x, y, polarity):
    cdef Py_ssize_t pixel_bytes = x.itemsize
    cdef Column events = column_of(packet, sizeof(Event)), times = column_of(t_us, sizeof(int64_t))
    cdef Column columns = column_of(x, pixel_bytes), rows = column_of(y, pixel_bytes)
    if pixel_bytes == sizeof(int64_t):
        return fill_for(events, times, columns, rows, polarity, <int64_t>0)
    if pixel_bytes == sizeof(uint32_t):
        return fill_for(events, times, columns, rows, polarity, <uint32_t>0)
    return fill_for(events, times, columns, rows, polarity, <uint16_t>0)


cdef inline const char *read_digits(const char *cursor, uint64_t *value, uint64_t *scale) noexcept nogil:
    """Returns the end of the digits, or NULL if there are none or too many."""
    cdef const char *first = cursor
    value[0], scale[0] = 0, 1
    while c"0" <= cursor[0] <= c"9":
        value[0], scale[0] = 10 * value[0] + (cursor[0] - c"0"), 10 * scale[0]
        cursor += 1
    return cursor if 0 < cursor - first <= MAX_DIGITS else NULL


cdef inline const char *read_number(const char *cursor, bint decimal, int64_t *place) noexcept nogil:
    """A decimal is stored as a double."""
    cdef int64_t sign = -1 if cursor[0] == c"-" else 1
    cdef uint64_t whole, fraction = 0, unused, scale = 1
    cdef double number
    cursor = read_digits(cursor + (sign < 0), &whole, &unused)
    if not decimal:
        place[0] = sign * <int64_t>whole
        return cursor
    if cursor and cursor[0] == c".":
        cursor = read_digits(cursor + 1, &fraction, &scale)
    if cursor:
        # One division rounds as strtod does while the digits fit a double. With more, the whole part dominates.
        number = <double>whole * scale + fraction
        number = sign * (number / scale if number < EXACT_IN_A_DOUBLE else whole + <double>fraction / scale)
        memcpy(place, &number, sizeof(number))
    return cursor


def parse_rows(bytes text, char separator, bytes decimal_fields, int64_t[:, ::1] rows):
    cdef const char *cursor = text  # ends in a NUL, which stops every loop
    cdef const char *end = cursor + len(text)
    cdef const char *is_decimal = decimal_fields
    cdef Py_ssize_t count = 0, field, last_field = min(rows.shape[1], len(decimal_fields)) - 1
    while cursor < end:
        if count == rows.shape[0]:
            return -1
        for field in range(last_field + 1):
            cursor = read_number(cursor, is_decimal[field], &rows[count, field])
            if not cursor or cursor[0] != (c"\n" if field == last_field else separator):
                return -1
            cursor += 1
        count += 1
    return count


def decode_evt2(block, int64_t t0_us, int64_t high_us, packet):
    cdef Column words = column_of(block, sizeof(uint32_t)), events = column_of(packet, sizeof(Event))
    cdef Event *event
    cdef uint32_t word
    cdef Py_ssize_t index, count = 0
    if events.count < words.count:
        raise ValueError("the packet is too short")
    for index in range(words.count):
        memcpy(&word, words.data + index * words.stride, sizeof(word))
        high_us = <int64_t>(word & 0xFFFFFFF) << 6 if word >> 28 == EVT2_TIME_HIGH else high_us
        event = event_at(events, count)  # storing every word beats a branch that cannot be predicted
        event.t = t0_us + high_us + (word >> 22 & 63)
        event.x, event.y, event.p = word >> 11 & 2047, word & 2047, word >> 28
        count += word >> 28 <= EVT2_ON
    return count, high_us
