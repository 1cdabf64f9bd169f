"""What a kernel finds in a batch of flat records, in any encoding."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamfilter.base.arrays import Codes, Floats, Ints
from streamfilter.base.jit import kernel

# The kinds of values, as bits. A long number has more digits than a kernel rounds exactly.
NULL, FRACTION, WHOLE, LONG_FRACTION, LONG_WHOLE, TEXT, NUMERIC_TEXT = (1 << n for n in range(7))
DECLINED = 0

MEMBER = np.dtype(
    (np.record, [("name", "i4"), ("kind", "i4"), ("start", "i8"), ("stop", "i8"), ("value", "f8")])
)
IN_NUMBERS = np.isin(np.arange(256), list(" 0123456789+-.eEinftyINFTY<>=≤≥,".encode()))


class Scan(NamedTuple):
    data: Codes
    starts: Ints  # of each object in `data`, and then the end
    firsts: Ints  # each object's first member, and then their number
    members: NDArray[np.void]
    names: Ints  # where each distinct key first starts and stops, quotes included


@kernel
def gather(found: Scan, rows: Ints, allowed: Ints, columns: Ints, values: Floats) -> bool:
    """Put these objects' numbers into their keys' columns, of which -1 is none.

    False if a value is not of a kind that is allowed for its key.
    """
    members, firsts = found.members, found.firsts
    for i, row in enumerate(rows):
        for at in range(firsts[row], firsts[row + 1]):
            member = members[at]
            if not member.kind & allowed[member.name]:
                return False
            if columns[member.name] >= 0:
                values[i, columns[member.name]] = member.value
    return True
