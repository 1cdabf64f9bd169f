"""Find the fields of flat Avro records. Anything unusual is declined, not judged."""

import numpy as np

from streamfilter.base.arrays import Codes, Ints
from streamfilter.base.jit import kernel
from streamfilter.codecs import members as kinds
from streamfilter.codecs.members import IN_NUMBERS, Scan
from streamfilter.codecs.registry.avro.types import Type
from streamfilter.codecs.wire import scan_float, scan_varint

OTHER, NULL, BOOLEAN, LONG, FLOAT, DOUBLE, STRING, ENUM = range(8)  # an enum adds its symbols
STEPS = {"null": NULL, "boolean": BOOLEAN, "int": LONG, "long": LONG, "float": FLOAT}
STEPS |= {"double": DOUBLE, "string": STRING, "enum": ENUM}
MOST_BRANCHES = 8


def plan(record: Type) -> Ints:
    """A row for each field: whether it is a union, and then how to read each branch."""
    rows = np.zeros((len(record.fields), 1 + MOST_BRANCHES), np.int64)
    for row, field in zip(rows, record.fields.values(), strict=True):
        row[0] = field.kind == "union"
        for at, branch in enumerate(field.inner[:MOST_BRANCHES] if row[0] else [field], 1):
            row[at] = STEPS.get(branch.kind, OTHER) + len(branch.symbols)
    return rows


@kernel
def scan(found: Scan, skip: int, steps: Ints, foreign: Codes) -> int:
    """Fill in the members, each with its union's index. Returns -1 to decline.

    Else it returns the size of the text that is not ASCII, which it copies to `foreign`.
    """
    data, starts, members, size = found.data, found.starts, found.members, 0
    for row in range(len(starts) - 1):
        at, end = starts[row] + skip, starts[row + 1]
        for name in range(len(steps)):
            member, step = members[row * len(steps) + name], steps[name, 1]
            member.name, member.start, member.kind, member.value = name, at, kinds.TEXT, np.nan
            if steps[name, 0]:
                if data[at] & 1 or data[at] >= 2 * MOST_BRANCHES:
                    return -1
                step, at = steps[name, 1 + data[at] // 2], at + 1
            if step in (FLOAT, DOUBLE):
                width = 4 if step == FLOAT else 8
                member.value, at = scan_float(data, at, width), at + width
                member.kind = kinds.NULL if np.isnan(member.value) else kinds.FRACTION
            elif step == NULL:
                member.kind = kinds.NULL
            elif step == BOOLEAN and data[at] < 2:
                at += 1
            elif step in (OTHER, BOOLEAN):
                return -1
            else:
                bits, at = scan_varint(data, at)
                n = int(np.int64(np.uint64(bits) >> np.uint64(1))) ^ -(bits & 1)
                if step == LONG:
                    member.kind, member.value = kinds.WHOLE, n
                elif not 0 <= n < (end - at + 1 if step == STRING else step - ENUM):
                    return -1
                elif step == STRING:
                    numeric, letters = True, 0
                    for i in range(at, at + n):
                        numeric, letters = numeric & IN_NUMBERS[data[i]], letters | data[i]
                    if letters > 127:
                        for i in range(n):
                            foreign[size + i] = data[at + i]
                        foreign[size + n], size = 0, size + n + 1
                    member.kind, at = kinds.NUMERIC_TEXT if numeric else kinds.TEXT, at + n
            member.stop = at
            if at > end:
                return -1
        if at != end:
            return -1
    return size
