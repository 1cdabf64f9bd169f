"""JSON messages: read them within limits."""

import math
import re
from typing import Any

import msgspec

from streamfilter.config.settings.input import LimitSettings

REASONS = ("too_large", "not_json", "too_deep", "not_an_object")
TEXT_OR_BARE_WORD = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(-?(?:NaN|Infinity|nan|inf))', re.DOTALL)
BYTE_ORDER_MARK = b"\xef\xbb\xbf"

decode = msgspec.json.Decoder().decode
decode_valid = msgspec.json.Decoder(
    float_hook=lambda n: n if math.isinf(float(n)) else float(n)
).decode


class Unreadable(Exception):
    """Its arguments are one of REASONS, and a sentence."""


def read(body: bytes, limits: LimitSettings, lists: bool = False) -> tuple[bytes, Any]:
    """A message as valid JSON, and its content. A bare NaN or Infinity gains quotes."""
    if len(body) > limits.message_bytes:
        detail = f"{len(body):,} bytes is over limits.message_bytes ({limits.message_bytes:,})"
        raise Unreadable("too_large", detail)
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
        raise _too_deep(limits) from None
    if type(content) is not dict and not (lists and type(content) is list):
        raise Unreadable("not_an_object", "a record must be a JSON object: {...}")
    if (91 in body or body.rfind(123) > 0) and _deeper(content, limits.depth):  # [ or a second {
        raise _too_deep(limits)
    return body, content


def _quoted(found: re.Match[bytes]) -> bytes:
    return b'"%b"' % found[1] if found[1] else found[0]


def _too_deep(limits: LimitSettings) -> Unreadable:
    return Unreadable("too_deep", f"it nests deeper than limits.depth ({limits.depth})")


def _deeper(content: Any, depth: int) -> bool:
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
