"""The source's own opinion of a reading."""

from enum import IntEnum
from typing import Any

from streamfilter.codecs.cells import number
from streamfilter.codecs.quality import SUBSTITUTE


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


def grade(code: Any, convention: str) -> Grade | None:
    """None for a code that means nothing in the convention. `plain` has booleans and words."""
    if type(code) is dict:  # OPC UA leaves out a Good code
        code = code.get("Code", code.get("Symbol"))
    if code is None or code is True:
        return Grade.GOOD
    if code is False:
        return Grade.BAD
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


def for_an_estimate(code: Any, convention: str) -> Any:
    """What replaces a bad code once the value is an estimate. None where there is no such code."""
    if convention == "opcua" and type(code) is dict:
        return {"Code": SUBSTITUTE, "Symbol": "UncertainSubstituteValue"}
    if type(code) is int:
        return {"opcua": SUBSTITUTE, "opcda": UNCERTAIN_DA}.get(convention)
    return None
