"""Messages that hold whole rows, and wait for a delay."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.encodings import MessageCodec
from streamfilter.codecs.flat_json.batch import ANYTHING, READING
from streamfilter.pipeline.batch import Batch
from streamfilter.pipeline.records import FEWEST_IN_BULK, RecordPipeline, flatten
from streamfilter.pipeline.stream import Stream


class DelayedRecords:
    """Only the messages are kept. Each is read again when its verdict comes."""

    def __init__(self, records: RecordPipeline, codec: MessageCodec) -> None:
        self._records, self._streams, self._codec = records, records.streams, codec
        self.first = 0  # the place in the input of the first that waits
        self.keys: list[Any] = []
        self.bodies: list[Any] = []
        self.tickets: list[Any] = []

    def add(
        self,
        groups: dict[Stream | None, list[int]],
        keys: Sequence[Any],
        bodies: list[Any],
        tickets: Sequence[Any],
        contents: Any,
    ) -> None:
        start = self.first + len(self.keys)
        self._records.clean(None, groups.pop(None, ()), bodies, contents)
        self.keys += keys
        self.bodies += bodies
        self.tickets += tickets

        def decode(stream: Stream, places: Sequence[int]) -> Batch:
            batch = self._records.decode(stream, places, bodies, contents)
            batch.encode, batch.places = self.encode, np.add(places, start)
            return batch

        for stream, places in groups.items():
            assert stream
            self._streams.clean(stream, places, decode)

    def take(self) -> tuple[list[Any], list[Any], list[Any]]:
        """The keys, bodies and tickets of the messages before the first that must wait."""
        count = self._ready()
        ready = self.keys[:count], self.bodies[:count], self.tickets[:count]
        del self.keys[:count], self.bodies[:count], self.tickets[:count]
        self.first += count
        return ready

    def _ready(self) -> int:
        return self._streams.release(self.first + len(self.keys)) - self.first

    def encode(self, stream: Stream, batch: Batch, verdicts: Verdicts) -> None:
        places = (batch.places - self.first).tolist()
        bodies = list(map(self.bodies.__getitem__, places))
        plain = len(bodies) >= FEWEST_IN_BULK and not stream.fields.paths and batch.crowded is None
        if not (written := plain and self._in_bulk(bodies, batch.sensors, verdicts)):
            records, named = list(map(self._codec.load, bodies)), set(batch.sensors)
            flat = (flatten(record, named) for record in records)
            cells = [cell for record in flat for cell in map(record.get, batch.sensors)]
            written = self._records.write(stream, batch, verdicts, bodies, records, cells)
        for at, body in zip(places, written, strict=True):
            self.bodies[at] = body

    def _in_bulk(self, bodies: list[Any], sensors: tuple[str, ...], verdicts: Verdicts) -> Any:
        if not (flat := self._codec.scan(bodies)):
            return None
        rows, numbers = np.arange(len(bodies)), {name: at for at, name in enumerate(sensors)}
        columns = np.array([numbers.get(key, -1) for key in flat.keys])
        raw = flat.gather(rows, columns, np.where(columns < 0, ANYTHING, READING), len(sensors))
        return raw is not None and flat.write(rows, columns, sensors, raw, verdicts)

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("first", "keys", "bodies", "tickets")}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
