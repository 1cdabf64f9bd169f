"""The container for stored models and state: versioned, checksummed MessagePack. Never code."""

import struct
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np

from streamfilter.base.errors import UserError

MAGIC = b"SFLT"
HEADER = struct.Struct("<4s8sHI")  # magic, kind, format version, CRC-32 of the body
ARRAY = 1  # the MessagePack extension code of a NumPy array


def pack(kind: str, version: int, content: Any) -> bytes:
    """Store plain values, structs and arrays. `kind` names the format, in at most 8 letters."""
    body = msgspec.msgpack.encode(content, enc_hook=_encode_array)
    return HEADER.pack(MAGIC, kind.encode(), version, zlib.crc32(body)) + body


def unpack(
    kind: str, version: int, data: bytes, migrations: Sequence[Callable[[Any], Any]] = ()
) -> Any:
    """The content that `pack` stored, or an error that says why it cannot be opened whole.

    `migrations` bring older content up to `version`: the first turns format 1 into 2, and so on.
    """
    if len(data) < HEADER.size or not data.startswith(MAGIC):
        raise UserError(f"this is not a streamfilter {kind}, or it is cut short")
    _, stored_kind, stored_version, checksum = HEADER.unpack_from(data)
    body = memoryview(data)[HEADER.size :]
    if stored_kind.rstrip(b"\0") != kind.encode():
        raise UserError(f"this is streamfilter data, but not a {kind}")
    if not 1 <= stored_version <= version:
        raise UserError(
            f"this {kind} has format {stored_version}, and this release reads up to {version}. "
            "Open it with the release that wrote it, or a later one."
        )
    if zlib.crc32(body) != checksum:
        raise UserError(f"this {kind} is damaged or cut short: its checksum does not match")
    content = msgspec.msgpack.decode(body, ext_hook=_decode_array)
    for older in range(stored_version, version):
        content = migrations[older - 1](content)
    return content


def _encode_array(array: Any) -> msgspec.msgpack.Ext:
    described = (np.lib.format.dtype_to_descr(array.dtype), array.shape, array.tobytes())
    return msgspec.msgpack.Ext(ARRAY, msgspec.msgpack.encode(described))


def _decode_array(code: int, data: memoryview) -> np.ndarray:
    descr, shape, raw = msgspec.msgpack.decode(data)
    return np.frombuffer(raw, np.lib.format.descr_to_dtype(descr)).reshape(shape).copy()
