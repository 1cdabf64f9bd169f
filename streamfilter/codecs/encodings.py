"""What an encoding of messages must offer, and the choice among them."""

from collections.abc import Sequence
from typing import Any, Protocol

from streamfilter.base.errors import needs_extra
from streamfilter.codecs.editing import Codec
from streamfilter.codecs.json_codec import JsonCodec
from streamfilter.codecs.scanned import Scanned
from streamfilter.config.settings import Settings


class MessageCodec(Codec, Protocol):
    """A message is one record, or holds tags. See also `SeriesCodec`."""

    def read(self, body: bytes, lists: bool = False) -> tuple[Any, Any]:
        """The body to give to `write`, and its content as dicts and lists. Raises Unreadable."""

    def scan(self, bodies: Sequence[Any]) -> Scanned | None:
        """The whole batch, to be read and written in bulk. It may always decline."""


def codec_for(settings: Settings) -> Any:
    """A MessageCodec or a SeriesCodec."""
    if settings.input.join:
        from streamfilter.codecs.influx.tags import InfluxTagCodec

        return InfluxTagCodec(settings)
    if settings.input.format == "influx":
        from streamfilter.codecs.influx.codec import InfluxCodec

        return InfluxCodec(settings)
    if settings.input.format == "sparkplug":
        with needs_extra("protobuf", "Sparkplug B"):
            from streamfilter.codecs.sparkplug.codec import SparkplugCodec

        return SparkplugCodec(settings)
    if settings.schema_registry:
        from streamfilter.codecs.registry.codec import RegistryCodec

        return RegistryCodec(settings)
    return JsonCodec(settings)
