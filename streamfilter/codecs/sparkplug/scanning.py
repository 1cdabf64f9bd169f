"""Take the numbers out of payloads. What is left of each is checked by Protobuf's own parser."""

import numpy as np

from streamfilter.base.arrays import Mask
from streamfilter.base.jit import kernel
from streamfilter.codecs.series import Shapes
from streamfilter.codecs.wire import scan_float, scan_varint

SENT, METRIC, SEQ = 0x08, 0x12, 0x18  # a payload's tags
STAMP, IS_NULL, INT, LONG, FLOAT, DOUBLE, BOOLEAN = 0x18, 0x38, 0x50, 0x58, 0x65, 0x69, 0x70
VARINT, DELIMITED = 0, 2
EXACT = 2**52


@kernel
def scan(found: Shapes, whole: Mask) -> bool:
    """Fill in `found`, with a number or NaN for each metric, and which are integers' bits."""
    data, starts, firsts, numbers, text, edges = found
    count = size = 0
    for row in range(len(starts) - 1):
        at, end = starts[row], starts[row + 1]
        firsts[row], edges[row], whole[count] = count, size, False
        count, sent, latest = count + 1, 0, 0
        while at < end:
            tag = data[at]
            n, at = scan_varint(data, at + 1)
            if at > end or n < 0 or (n > end - at if tag == METRIC else tag != SENT and tag != SEQ):
                return False
            if tag != METRIC:
                sent = n if tag == SENT else sent
                continue
            stop, value, null, stamp = at + n, np.nan, False, 0
            whole[count] = False
            while at < stop:
                tag, start = data[at], at
                if tag in (FLOAT, DOUBLE):
                    at += 5 if tag == FLOAT else 9
                    value, whole[count] = scan_float(data, start + 1, at - start - 1), False
                elif tag < 128 and (tag & 7 == VARINT or tag & 7 == DELIMITED):
                    n, at = scan_varint(data, at + 1)
                    if tag & 7 == DELIMITED:
                        at = at + n if 0 <= n <= stop else stop + 1
                else:
                    return False
                if at > stop:
                    return False
                if tag == STAMP:
                    stamp = n
                elif tag in (INT, LONG):
                    value, whole[count] = float(n & 0xFFFFFFFF if tag == INT else n), True
                elif tag == IS_NULL:
                    null = n != 0
                elif tag >= BOOLEAN:
                    value = np.nan
                if stamp < 0 or (whole[count] and abs(value) > EXACT):
                    return False
                numeric = tag in (STAMP, INT, LONG, FLOAT, DOUBLE)
                for kept in range(start, start + 1 if numeric else at):
                    text[size], size = data[kept], size + 1
            text[size], size = METRIC + 1, size + 1  # a tag that no metric here has
            numbers[count], count = np.nan if null else value, count + 1
            latest = max(latest, stamp)
        numbers[firsts[row]] = float(latest or sent) if latest or sent else np.nan
    firsts[-1], edges[-1] = count, size
    return True
