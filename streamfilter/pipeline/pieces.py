"""Messages that hold any number of records. Each piece goes through as a message of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamfilter.base.verdicts import Verdicts
from streamfilter.codecs.series import Piece
from streamfilter.pipeline.batch import Batch
from streamfilter.pipeline.delayed_records import DelayedRecords
from streamfilter.pipeline.stream import Stream
from streamfilter.pipeline.streams import Streams

MORE = False  # in place of a key: the next piece is of the same message
NO_BIRTH = (
    "Metrics whose birth was not seen have no names, and pass through unjudged. They are cleaned "
    "from their node's next birth on, which a Sparkplug host can ask for."
)


def apart(
    streams: Streams, keys: Sequence[Any], tickets: Sequence[Any], messages: Sequence[Any]
) -> list[tuple[Any, Any, Any, Any]]:
    """The key, body, ticket and record of each piece. A message is its pieces, or a tombstone."""
    found = []
    for key, ticket, pieces in zip(keys, tickets, messages, strict=True):
        for body, record, skipped in [Piece(None)] if pieces is None else pieces or [Piece(b"")]:
            found.append((MORE, body, None, record))
            if skipped:
                streams.tally.passed[skipped] += 1
            if skipped == "no_birth":
                streams.note(skipped, NO_BIRTH)
        found[-1] = key, body, ticket, record
    return found


def spread(items: Sequence[Any], counts: Sequence[int]) -> list[Any]:
    """The keys or tickets of messages, for their pieces."""
    pairs = zip(items, counts, strict=True)
    return [each for item, count in pairs for each in (*[MORE] * (count - 1), item)]


def together(
    keys: Sequence[Any], bodies: Sequence[Any], tickets: Sequence[Any]
) -> tuple[Sequence[Any], ...]:
    if MORE not in keys:
        return keys, bodies, tickets
    ends = [at for at, key in enumerate(keys) if key is not MORE]
    spans = zip([-1, *ends], ends, strict=False)
    joined = [bodies[b] if b == a + 1 else b"".join(bodies[a + 1 : b + 1]) for a, b in spans]
    return [keys[at] for at in ends], joined, [tickets[at] for at in ends]


class DelayedPieces(DelayedRecords):
    """A piece holds only numbers, so its batch has them all, and it is not read again."""

    _codec: Any

    def _ready(self) -> int:
        count = super()._ready()
        while count and self.keys[count - 1] is MORE:
            count -= 1
        return count

    def encode(self, stream: Stream, batch: Batch, verdicts: Verdicts) -> None:
        places, held = (batch.places - self.first).tolist(), batch.rows.held
        unreported = np.isnan(batch.raw) if held is None else np.isnan(batch.raw) | held
        cells: Any = np.where(unreported, np.array(None), batch.raw).ravel()
        bodies = map(self.bodies.__getitem__, places)
        written = self._records.write(stream, batch, verdicts, bodies, (), cells)
        for at, body in zip(places, written, strict=True):
            self.bodies[at] = body

    def state(self) -> dict[str, Any]:
        return super().state() | {"bodies": self._codec.packed(self.bodies)}

    def restore(self, state: dict[str, Any]) -> None:
        if state.get("keys"):
            super().restore(state | {"bodies": self._codec.unpacked(state["bodies"])})
        else:
            self.first = state.get("first", 0)
