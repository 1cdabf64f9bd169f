"""Read cleaned payloads back."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from streamfilter.codecs.quality import Quality
from streamfilter.codecs.sparkplug.codec import SparkplugCodec
from streamfilter.codecs.sparkplug.payload import Metric, Payload
from streamfilter.codecs.sparkplug.writing import OF_A_ROW
from streamfilter.config.settings import Settings


class CleanedPayloads:
    def __init__(self, settings: Settings, births: dict[str, Any]) -> None:
        """`births` name the metrics until the output has births of its own."""
        self._codec, self._field = SparkplugCodec(settings), settings.output.field
        self._codec.restore(births)
        self._resting: dict[str, dict[str, Any]] = defaultdict(dict)

    def __call__(self, key: Any, value: bytes) -> Iterator[tuple[Any, Any]]:
        """Each row as a record under its stream's name. An unreported metric keeps its value."""
        field, own = self._field, {f"{self._field}/{word}".encode(): word for word in OF_A_ROW}
        for body, record, _ in self._codec.split(key, value):
            if record is None:
                continue
            quality: Quality = {"sensors": {}}
            metrics = map(Metric.FromString, Payload.FromString(body.data).metrics)
            for name, metric in zip(body.layout.slots[1:], metrics, strict=True):
                if metric.name in own:
                    quality[own[metric.name]] = _value(metric)
                    record.pop(name, None)
                elif name and (finding := _finding(metric, field)):
                    quality["sensors"][name] = finding
            if len(record) > 1:
                self._resting[record.stream] |= record
                yield record.stream.encode(), self._resting[record.stream] | {field: quality}


def _finding(metric: Any, field: str) -> Quality:
    prefix, given = f"{field}.".encode(), metric.properties
    pairs = zip(given.keys, given.values, strict=False)
    return {k.removeprefix(prefix).decode(): _value(v) for k, v in pairs if k.startswith(prefix)}


def _value(holder: Any) -> Any:
    value = getattr(holder, holder.WhichOneof("value") or "", None)
    return value.decode(errors="replace") if type(value) is bytes else value
