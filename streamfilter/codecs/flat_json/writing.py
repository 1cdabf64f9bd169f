"""Write scanned objects out again, repaired and with their verdicts. A zero byte ends each."""

from typing import NamedTuple

import numpy as np

from streamfilter.base.arrays import Codes, Ints, Mask
from streamfilter.base.jit import kernel
from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.flat_json.scanning import CLOSE, COLON, COMMA, OPEN, POINT, ZERO
from streamfilter.codecs.members import NULL, WHOLE, Scan


class Texts(NamedTuple):
    """Text i is `data[edges[i] : edges[i + 1] - 1]`."""

    data: Codes
    edges: Ints


class Phrases(NamedTuple):
    """The numbers of the texts that surround a verdict's figures. A code adds to its own."""

    status: int  # from the comma after the object's last member
    anomaly: int  # up to the p-value
    regime: int
    model: int
    sensors: int
    flag: int  # from the colon after the sensor's name
    cause: int  # up to the raw value
    low: int
    high: int
    estimate: int
    code: int  # by flag, to the end of the entry
    end: int


@kernel
def write(
    out: Codes,
    found: Scan,
    rows: Ints,
    columns: Ints,
    verdicts: Verdicts,
    changed: Mask,
    figures: Texts,
    names: Texts,
    words: Texts,
    phrases: Phrases,
) -> int:
    """Returns the bytes written. The readings marked in `changed` get their new values.

    `figures` has each row's p-value, regime and model, and then each flagged reading's raw
    value, interval, new value and estimate: all of one sort before the next.
    """
    count, width = verdicts.flag.shape
    flagged = (len(figures.edges) - 1 - 3 * count) // 5
    kinds, new = np.empty(width, np.int64), np.empty(width, np.int64)  # by column
    members, flags, values = found.members, verdicts.flag, verdicts.value
    at, finding = int(np.int64(0)), 3 * count  # a literal 0 would have the callees compiled twice
    for i, row in enumerate(rows):
        kinds[:] = 0
        for m in range(found.firsts[row], found.firsts[row + 1]):
            if columns[members[m].name] >= 0:
                kinds[columns[members[m].name]] = members[m].kind
        edited, figure = False, finding + 3 * flagged
        for column in range(width):
            new[column] = 0
            if changed[i, column] and (kinds[column] > NULL or not np.isnan(values[i, column])):
                new[column], edited = figure, True
            figure += flags[i, column] > 0
        start, last = found.starts[row], found.starts[row + 1] - 2
        if edited or found.data[last] != CLOSE:
            at = _edited(out, at, found, row, columns, kinds, new, figures, names)
        else:
            at = _copy(out, at, found.data, start, last)

        at = _put(out, at, words, phrases.status + verdicts.status[i])
        at = _put(out, at, words, phrases.anomaly + verdicts.anomaly[i])
        at = _put(out, _put(out, at, figures, i), words, phrases.regime)
        at = _put(out, _whole(out, _put(out, at, figures, count + i)), words, phrases.model)
        at = _put(out, _whole(out, _put(out, at, figures, 2 * count + i)), words, phrases.sensors)
        for column in range(width):
            if not flags[i, column]:
                continue
            out[at] = COMMA
            at = _put(out, at + (out[at - 1] == CLOSE), names, column)
            at = _put(out, at, words, phrases.flag + flags[i, column])
            at = _put(out, at, words, phrases.cause + verdicts.cause[i, column])
            at = _put(out, at, figures, finding)
            if kinds[column] == WHOLE:
                at = _whole(out, at)
            at = _put(out, _put(out, at, words, phrases.low), figures, finding + flagged)
            at = _put(out, _put(out, at, words, phrases.high), figures, finding + 2 * flagged)
            if not np.isnan(verdicts.estimate[i, column]):
                at = _put(out, at, words, phrases.estimate)
                at = _whole(out, _put(out, at, figures, finding + 4 * flagged))
            at = _put(out, at, words, phrases.code + flags[i, column])
            finding += 1
        at = _put(out, at, words, phrases.end)
    return at


@kernel
def _edited(
    out: Codes,
    at: int,
    found: Scan,
    row: int,
    columns: Ints,
    kinds: Ints,
    new: Ints,
    figures: Texts,
    names: Texts,
) -> int:
    """An object's members, with the figures that `new` numbers. Absent ones go last."""
    data, members, keys, opener = found.data, found.members, found.names, OPEN
    for m in range(found.firsts[row], found.firsts[row + 1]):
        member, out[at] = members[m], opener
        at = _copy(out, at + 1, data, keys[member.name, 0], keys[member.name, 1])
        column, out[at], opener = columns[member.name], COLON, COMMA
        if column >= 0 and new[column]:
            at = _whole(out, _put(out, at + 1, figures, new[column]))
        else:
            at = _copy(out, at + 1, data, member.start, member.stop)
    for column in range(len(new)):
        if new[column] and not kinds[column]:
            out[at] = COMMA
            at = _put(out, at + 1, names, column)
            out[at] = COLON
            at = _whole(out, _put(out, at + 1, figures, new[column]))
    return at


@kernel
def split(data: Codes, separator: int, edges: Ints) -> None:
    """The edges of the texts in a list, which starts and ends with a bracket."""
    edges[0], count = 1, 1
    for at in range(len(data)):
        edges[count] = at + 1
        count += data[at] == separator


@kernel
def _put(out: Codes, at: int, texts: Texts, number: int) -> int:
    return _copy(out, at, texts.data, texts.edges[number], texts.edges[number + 1] - 1)


@kernel
def _copy(out: Codes, at: int, data: Codes, start: int, stop: int) -> int:
    for i in range(np.uint64(stop - start)):
        out[np.uint64(at) + i] = data[np.uint64(start) + i]
    return at + stop - start


@kernel
def _whole(out: Codes, at: int) -> int:
    """Take back the `.0` of the figure just written."""
    return at - 2 if out[at - 2] == POINT and out[at - 1] == ZERO else at
