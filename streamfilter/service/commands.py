"""Operators' commands and the replies to them, as messages with these keys:

order/ID/N/TOTAL    piece N of a command, which may carry a model
reply/ID            the partition's answer, committed together with the new state
"""

import re
from collections.abc import Iterator
from typing import Literal

import msgspec

from streamfilter.base.errors import UserError
from streamfilter.pipeline.messages import MessagePipeline
from streamfilter.service.interfaces import Message
from streamfilter.service.state_log import split_bytes

Action = Literal["freeze", "unfreeze", "trust", "pin", "rollback"]
PIECE = re.compile(rb"order/(\w+)/(\d{1,6})/(\d{1,6})")


class Command(msgspec.Struct, frozen=True):
    action: Action
    stream: str | None = None  # None: every stream
    sensor: str = ""
    model: dict[str, bytes] = {}

    def messages(self, identity: bytes, limit: int) -> Iterator[Message]:
        pieces = split_bytes(msgspec.msgpack.encode(self), limit)
        for n, piece in enumerate(pieces, 1):
            yield b"order/%b/%d/%d" % (identity, n, len(pieces)), piece, None, None

    def apply(self, pipeline: MessagePipeline) -> list[str]:
        """Returns the streams that it touched."""
        streams = pipeline.streams
        if self.action == "trust":
            return streams.trust(self.sensor, self.stream)
        if self.action in ("freeze", "unfreeze"):
            return streams.freeze(self.action == "freeze", self.stream)
        touched = streams.adopt(self.model, self.stream)
        for name in touched:
            streams.freeze(self.action == "pin", name)
        return touched


class Reply(msgspec.Struct, frozen=True):
    action: str = ""
    streams: list[str] = []
    error: str | None = None

    def message(self, identity: bytes) -> Message:
        return reply_key(identity), msgspec.json.encode(self), None, None


def reply_key(identity: bytes) -> bytes:
    return b"reply/" + identity


class CommandAssembler:
    """Joins the pieces of commands. A command's pieces lie in sequence, perhaps among another's."""

    def __init__(self) -> None:
        self._pieces: dict[bytes, list[bytes]] = {}

    def run(self, messages: list[Message], pipeline: MessagePipeline) -> dict[bytes, Reply]:
        """Run each command that these messages complete."""
        replies = {}
        for key, value, _, _ in messages:
            if match := PIECE.fullmatch(key or b""):
                identity, n, total = match.groups()
                self._pieces.setdefault(identity, []).append(value or b"")
                if n == total:
                    replies[identity] = _run(self._pieces.pop(identity), int(total), pipeline)
        return replies


def _run(pieces: list[bytes], total: int, pipeline: MessagePipeline) -> Reply:
    if len(pieces) != total:
        return Reply(error="a restart cut the command in two. Give it again.")
    try:
        command = msgspec.msgpack.decode(b"".join(pieces), type=Command)
        return Reply(command.action, command.apply(pipeline))
    except (msgspec.MsgspecError, UserError) as error:
        return Reply(error=str(error))
