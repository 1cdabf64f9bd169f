"""The numbers of Protobuf's and Avro's binary encodings."""

import struct
from typing import Any

import numpy as np

from streamfilter.base.arrays import Codes
from streamfilter.base.jit import kernel

LONGEST_VARINT = 10
LARGEST_FLOAT = float(np.finfo(np.float32).max)
SHORT = [bytes((n,)) for n in range(128)]

double, single = struct.Struct("<d").pack, struct.Struct("<f").pack


def varint(n: int) -> bytes:
    if n < 128:
        return SHORT[n]
    out = bytearray()
    while n > 127:
        out.append(n & 127 | 128)
        n >>= 7
    out.append(n)
    return bytes(out)


def zigzag(n: int) -> bytes:
    return varint(n << 1 ^ n >> 63)


def read_zigzag(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends. Raises IndexError past the end of the data."""
    n = 0
    for shift in range(0, 7 * LONGEST_VARINT, 7):
        byte, at = data[at], at + 1
        n |= (byte & 127) << shift
        if byte < 128 and n < 1 << 64:
            return n >> 1 ^ -(n & 1), at
    raise ValueError("a number has over 64 bits")


def delimited(number: int, content: bytes) -> bytes:
    """A Protobuf field that holds text or a message."""
    return b"".join((varint(number << 3 | 2), varint(len(content)), content))


def within(value: Any, lowest: Any, highest: Any) -> Any:
    return min(max(value, lowest), highest)


@kernel
def scan_varint(data: Codes, at: int) -> tuple[int, int]:
    """Its bits as a signed number, and its end: past that of the data if it has over 64."""
    n: Any = 0
    for shift in range(0, 7 * LONGEST_VARINT, 7):
        byte, at = np.int64(data[at]), at + 1
        n |= (byte & 127) << shift
        if byte < (128 if shift < 63 else 2):
            return n, at
        if byte < 128:
            break
    return n, len(data)


@kernel
def scan_float(data: Codes, at: int, size: int) -> float:
    """Little-endian, of 4 or 8 bytes."""
    bits = np.uint64(0)
    for i in range(size):
        bits |= np.uint64(data[at + i]) << np.uint64(8 * i)
    if size == 4:
        return np.float64(np.uint32(bits).view(np.float32))
    return np.uint64(bits).view(np.float64)
