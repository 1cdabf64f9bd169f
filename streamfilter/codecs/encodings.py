"""What an encoding of messages must offer, and the choice among them."""

from collections.abc import Sequence
from typing import Any, Protocol

from streamfilter.codecs.editing import Codec
from streamfilter.codecs.flat_json.batch import FlatBatch
from streamfilter.codecs.json_codec import JsonCodec
from streamfilter.config.settings import Settings


class MessageCodec(Codec, Protocol):
    def read(self, body: bytes, lists: bool = False) -> tuple[Any, Any]:
        """The body to give to `write`, and its content as dicts and lists. Raises Unreadable."""

    def scan(self, bodies: Sequence[Any]) -> FlatBatch | None:
        """The whole batch, to be read and written in bulk. It may always decline."""


def codec_for(settings: Settings) -> MessageCodec:
    return JsonCodec(settings)
