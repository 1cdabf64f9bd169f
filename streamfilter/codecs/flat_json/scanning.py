"""Find the members of flat JSON objects. A zero byte ends each object, and so every loop.

Anything else is declined, not judged: nesting, escapes, repeated keys, and all mistakes.
"""

import numpy as np

from streamfilter.base.arrays import Codes
from streamfilter.base.jit import kernel
from streamfilter.codecs.members import (
    DECLINED,
    FRACTION,
    IN_NUMBERS,
    LONG_FRACTION,
    LONG_WHOLE,
    NULL,
    NUMERIC_TEXT,
    TEXT,
    WHOLE,
    Scan,
)

TENS = 10.0 ** np.arange(16)
LONGEST_NUMBER = 40
WORDS = np.frombuffer(b"null\0\0true\0\0false\0", np.uint8).reshape(3, 6)
QUOTE, COMMA, COLON, OPEN, CLOSE, BACKSLASH, MINUS, PLUS, POINT, ZERO = b'",:{}\\-+.0'
ONE = np.uint64(1)  # unsigned indices need no check for wrapping round


@kernel
def scan(found: Scan) -> int:
    """Fill in `found`, and return the number of distinct keys, or DECLINED."""
    data, starts, firsts, members, names = found
    last_row = np.full(len(names), -1)
    at, count, distinct, probes = np.uint64(0), 0, 0, 0
    for row in range(len(starts) - 1):
        starts[row], firsts[row] = at, count
        at, name, opener = _skip(data, at), -1, OPEN
        while data[at] == opener:
            start = _skip(data, at + ONE)
            kind, stop = _string(data, start)
            at = _skip(data, stop)
            if kind == DECLINED or data[at] != COLON or distinct == len(names):
                return DECLINED
            for _ in range(distinct):  # keys mostly come in their usual order
                name = name + 1 if name + 1 < distinct else 0
                if _same(data, start, stop, np.uint64(names[name, 0])):
                    break
                probes += 1
            else:
                name, distinct = distinct, distinct + 1
                names[name, 0], names[name, 1] = start, stop
            start = _skip(data, at + ONE)
            kind, stop, value = _value(data, start)
            if kind == DECLINED or last_row[name] == row or probes > len(data):
                return DECLINED
            member = members[count]
            member.name, member.kind, member.value = name, kind, value
            member.start, member.stop = start, stop
            last_row[name], count = row, count + 1
            at, opener = _skip(data, stop), COMMA
        if opener == OPEN or data[at] != CLOSE:
            return DECLINED
        at = _skip(data, at + ONE)
        if data[at] != 0:
            return DECLINED
        at += ONE
    starts[-1], firsts[-1] = at, count
    return distinct if at == len(data) else DECLINED


@kernel
def _skip(data: Codes, at: np.uint64) -> np.uint64:
    while data[at] == 32 or data[at] == 10 or data[at] == 13 or data[at] == 9:
        at += ONE
    return at


@kernel
def _same(data: Codes, start: np.uint64, stop: np.uint64, other: np.uint64) -> bool:
    while start < stop and data[start] == data[other]:
        start, other = start + ONE, other + ONE
    return start == stop


@kernel
def _string(data: Codes, at: np.uint64) -> tuple[int, np.uint64]:
    """Its kind and its end. Text is numeric if each of its letters could be in a number."""
    if data[at] != QUOTE:
        return DECLINED, at
    at, numeric = at + ONE, True
    while data[at] >= 32 and data[at] != QUOTE and data[at] != BACKSLASH:
        numeric &= IN_NUMBERS[data[at]]
        at += ONE
    if data[at] != QUOTE:
        return DECLINED, at
    return NUMERIC_TEXT if numeric else TEXT, at + ONE


@kernel
def _value(data: Codes, at: np.uint64) -> tuple[int, np.uint64, float]:
    """Its kind, its end, and its number or NaN."""
    if data[at] == QUOTE:
        kind, stop = _string(data, at)
        return kind, stop, np.nan
    if data[at] <= ZERO + 9:
        return scan_number(data, at)
    for word in range(len(WORDS)):
        size = 0
        while WORDS[word, size] and data[at + np.uint64(size)] == WORDS[word, size]:
            size += 1
        if not WORDS[word, size]:
            return TEXT if word else NULL, at + np.uint64(size), np.nan
    return DECLINED, at, np.nan


@kernel
def scan_number(data: Codes, start: np.uint64) -> tuple[int, np.uint64, float]:
    """Up to 15 digits and a power of ten are exact, so their quotient is correctly rounded."""
    negative = data[start] == MINUS
    first = start + np.uint64(negative)
    at, digits = _digits(data, first, 0)
    whole = count = np.int64(at - first)
    valid, exponent = whole == 1 or (whole > 1 and data[first] != ZERO), False
    if data[at] == POINT:
        at, digits = _digits(data, at + ONE, digits)
        count = np.int64(at - first) - 1
        valid &= count > whole
    if data[at] | 32 == ord("e"):
        first = at + ONE + np.uint64(data[at + ONE] == MINUS or data[at + ONE] == PLUS)
        at, exponent = _digits(data, first, 0)[0], True
        valid &= at > first
    if not valid or at - start > LONGEST_NUMBER:
        return DECLINED, at, np.nan
    if exponent or count >= len(TENS):
        return LONG_FRACTION if exponent or count > whole else LONG_WHOLE, at, np.nan
    if count == whole:
        return WHOLE, at, float(-digits if negative else digits)
    value = digits / TENS[count - whole]
    return FRACTION, at, -value if negative else value


@kernel
def _digits(data: Codes, at: np.uint64, digits: int) -> tuple[np.uint64, int]:
    while ZERO <= data[at] <= ZERO + 9:
        digits = digits * 10 + int(data[at] - ZERO)
        at += ONE
    return at, digits
