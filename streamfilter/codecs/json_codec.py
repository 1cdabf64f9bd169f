"""JSON messages: read them within limits, and write them with their edits."""

import math
import re
from collections.abc import Sequence
from typing import Any

import msgspec

from streamfilter.codecs.editing import Edits, Unreadable, check_size, edited, too_deep
from streamfilter.codecs.flat_json.batch import FlatBatch
from streamfilter.codecs.quality import Quality
from streamfilter.config.settings import Settings
from streamfilter.config.settings.input import LimitSettings

TEXT_OR_BARE_WORD = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(-?(?:NaN|Infinity|nan|inf))', re.DOTALL)
BYTE_ORDER_MARK = b"\xef\xbb\xbf"

encode = msgspec.json.Encoder().encode
_open = msgspec.json.Decoder(dict[str, msgspec.Raw] | list[msgspec.Raw]).decode
decode = msgspec.json.Decoder().decode
decode_valid = msgspec.json.Decoder(
    float_hook=lambda n: n if math.isinf(float(n)) else float(n)
).decode


class JsonCodec:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.field = settings, settings.output.field
        self._key = encode(self.field)
        self._joint = b",%b:" % self._key

    def load(self, body: bytes) -> Any:
        return decode_valid(body)

    def dump(self, content: Any, like: Any = None) -> bytes:
        return encode(content)

    def read(self, body: bytes, lists: bool = False) -> tuple[bytes, Any]:
        return read(body, self.settings.limits, lists)

    def scan(self, bodies: Sequence[Any]) -> FlatBatch | None:
        return FlatBatch.of(bodies, self.settings)

    def write(self, body: bytes, edits: Edits | None, quality: Quality | None) -> bytes:
        if edits or body[-1] != 125 or 58 not in body or self._taken(body):  # } and :
            return encode(edited(_open(body), edits, self.field, quality, _open_raw))
        return b"".join((body[:-1], self._joint, encode(quality), b"}"))

    def _taken(self, body: bytes) -> bool:
        return body.find(self._key) > 0 and self.field in _open(body)


def _open_raw(raw: msgspec.Raw | None) -> Any:
    return {} if raw is None or bytes(raw) == b"null" else _open(raw)


def read(body: bytes, limits: LimitSettings, lists: bool = False) -> tuple[bytes, Any]:
    """A message as valid JSON, and its content. A bare NaN or Infinity gains quotes."""
    check_size(body, limits)
    try:
        try:
            content = decode(body)
        except ValueError:
            body = TEXT_OR_BARE_WORD.sub(_quoted, body.removeprefix(BYTE_ORDER_MARK))
            content = decode_valid(body)
    except ValueError as error:
        framed = len(body) > 5 and body[0] == 0
        detail = "it looks like a Schema Registry frame, not plain JSON" if framed else str(error)
        raise Unreadable("not_json", detail) from None
    except RecursionError:
        raise too_deep(limits) from None
    if type(content) is not dict and not (lists and type(content) is list):
        raise Unreadable("not_an_object", "a record must be a JSON object: {...}")
    if (91 in body or body.rfind(123) > 0) and deeper(content, limits.depth):  # [ or a second {
        raise too_deep(limits)
    return body, content


def _quoted(found: re.Match[bytes]) -> bytes:
    return b'"%b"' % found[1] if found[1] else found[0]


def deeper(content: Any, depth: int) -> bool:
    level = [content]
    for _ in range(depth):
        level = [
            inner
            for node in level
            for inner in (node.values() if type(node) is dict else node)
            if type(inner) is dict or type(inner) is list
        ]
        if not level:
            return False
    return True
