"""Take the numbers out of lines. What is left of each is checked by the ordinary parser."""

import numpy as np

from streamfilter.base.arrays import Ints
from streamfilter.base.jit import kernel
from streamfilter.codecs.flat_json.scanning import (
    BACKSLASH,
    COMMA,
    MINUS,
    QUOTE,
    ZERO,
    scan_number,
)
from streamfilter.codecs.members import DECLINED, WHOLE
from streamfilter.codecs.series import Shapes

SPACE, EQUALS, NEWLINE, SIGNED, UNSIGNED = b" =\niu"


@kernel
def scan(found: Shapes, fields: Ints, long: Ints) -> int:
    """Fill in `found`, and where each line's fields start and stop. Returns -1 to decline.

    Else it returns the count in `long`: the slot, start and stop of numbers too long to round here.
    """
    data, starts, firsts, numbers, text, edges = found
    count = size = longs = 0
    for row in range(len(starts) - 1):
        at, end = starts[row], starts[row + 1]
        firsts[row], edges[row], numbers[count] = count, size, np.nan
        count, spaces, quoted = count + 1, 0, False
        while at < end and spaces < 2 and data[at] != NEWLINE:
            letter = data[at]
            text[size], size, at = letter, size + 1, at + 1
            if letter == BACKSLASH or (
                letter == EQUALS and spaces and not quoted and data[at] == QUOTE
            ):
                quoted |= letter == EQUALS
                text[size], size, at = data[at], size + 1, at + 1
            elif quoted:
                quoted = letter != QUOTE
            elif letter == SPACE:
                fields[row, spaces], spaces = at - starts[row] - spaces, spaces + 1
            elif letter == EQUALS and spaces and data[at] <= ZERO + 9:
                kind, last, numbers[count] = scan_number(data, np.uint64(at))
                stop = np.int64(last)
                whole = stop < end and (data[stop] == SIGNED or data[stop] == UNSIGNED)
                if kind == DECLINED or stop > end or (whole and kind != WHOLE):
                    return -1
                if np.isnan(numbers[count]):
                    long[longs, 0], long[longs, 1], long[longs, 2] = count, at, stop
                    longs += 1
                text[size], size = ZERO, size + 1
                if whole and data[stop] == UNSIGNED and data[at] == MINUS:
                    return -1
                if stop < end and not whole and data[stop] != COMMA and data[stop] > SPACE:
                    return -1
                count, at = count + 1, stop
        if spaces < 2:
            fields[row, 1] = at - starts[row]
        elif at < end and ZERO <= data[at] <= ZERO + 9:
            stamp, first = np.uint64(0), at
            while at < end and ZERO <= data[at] <= ZERO + 9:
                stamp, at = stamp * np.uint64(10) + np.uint64(data[at] - ZERO), at + 1
            numbers[firsts[row]], text[size], size = stamp, ZERO, size + 1
            if at - first > 19:
                return -1
        if end - at not in (0, 1) or (at < end and data[at] != NEWLINE) or not spaces or quoted:
            return -1
        if (
            fields[row, 0] == 1
            or data[starts[row]] < SPACE
            or data[starts[row] + fields[row, 1] - 1] <= SPACE
        ):
            return -1
    firsts[-1], edges[-1] = count, size
    return longs
