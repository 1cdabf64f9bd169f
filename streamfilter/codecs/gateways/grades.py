"""The source's own opinion of a reading."""

import re
from enum import IntEnum
from typing import Any

from streamfilter.codecs.cells import number
from streamfilter.codecs.quality import NO_DATA, SUBSTITUTE


class Grade(IntEnum):
    GOOD = 0
    UNCERTAIN = 1  # the reading is used, and flagged
    BAD = 2  # the reading is a gap


WORDS = {
    Grade.GOOD: ("good", "ok", "true", "valid"),
    Grade.UNCERTAIN: ("uncertain", "questionable", "suspect", "stale"),
    Grade.BAD: ("bad", "false", "invalid", "fail", "error"),
}
QARTOD = {3: Grade.UNCERTAIN, 4: Grade.BAD, 9: Grade.BAD}
LOCAL_OVERRIDE = 0xD8  # OPC DA calls it good, but it is no measurement
UNCERTAIN_DA = 0x40
STATUS_TEXT = re.compile(r"\((0x[0-9A-Fa-f]{1,8})\)$")  # an OPC UA code, as Telegraf writes it


def grade(code: Any, convention: str) -> Grade | None:
    """None for a code that means nothing in the convention. `plain` has booleans and words."""
    if type(code) is dict:  # OPC UA leaves out a Good code
        code = code.get("Code", code.get("Symbol"))
    if code is None or code is True:
        return Grade.GOOD
    if code is False:
        return Grade.BAD
    if type(code) is str and (match := STATUS_TEXT.search(code)):
        return grade(int(match[1], 16), "opcua")
    value = number(code)
    if not value.is_integer():
        word = str(code).lower()
        return next((found for found, words in WORDS.items() if word.startswith(words)), None)
    bits = int(value)
    match convention:
        case "opcua":
            return Grade(min(bits >> 30 & 3, Grade.BAD))
        case "opcda" if bits & 0xC0 == 0xC0:
            return Grade.UNCERTAIN if bits & 0xFC == LOCAL_OVERRIDE else Grade.GOOD
        case "opcda":
            return Grade.UNCERTAIN if bits & 0xC0 == UNCERTAIN_DA else Grade.BAD
        case "qartod":
            return QARTOD.get(bits, Grade.GOOD)
    return None


def regraded(code: Any, convention: str, estimated: bool) -> Any:
    """The code, in the same form, for an estimate or an empty value. It never says good."""
    if not estimated and grade(code, convention) is Grade.BAD:
        return code
    status, symbol = (
        (SUBSTITUTE, "UncertainSubstituteValue") if estimated else (NO_DATA, "BadNoData")
    )
    if type(code) is dict:
        return {"Code": status, "Symbol": symbol} if convention == "opcua" else code
    if type(code) is bool:
        return False
    if number(code).is_integer():
        numbers = {
            "opcua": status,
            "opcda": UNCERTAIN_DA * estimated,
            "qartod": 3 if estimated else 9,
        }
        return type(code)(numbers.get(convention, code))
    if type(code) is not str:
        return code
    if STATUS_TEXT.search(code):
        return f"Status{symbol} (0x{status:X})"
    if code.lower() in ("true", "false"):
        return "False" if code.istitle() else "false"
    return symbol if convention == "opcua" else "Uncertain" if estimated else "Bad"
