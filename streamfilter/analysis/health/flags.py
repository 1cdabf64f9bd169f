"""The flags of a cleaned file, as they are read back."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from streamfilter.base.arrays import Codes

STAMPS = 100  # are enough to tell the time between records


class Flags(NamedTuple):
    """The next records of a stream or, where each reading has a row or message, of one tag."""

    stream: str
    tag: str | None
    sensors: Sequence[str]  # later batches only add to them
    flag: Codes
    cause: Codes
    stamps: Sequence[Any]  # of the first few records
    blank: Collection[str] = ()  # the sensors with no value at all here
