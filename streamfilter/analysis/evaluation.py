"""Trials on each stream of a user's recording, and their results in words."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from streamfilter.analysis.document import Block, Heading, Table
from streamfilter.base.errors import UserError
from streamfilter.base.words import counted, number, percent
from streamfilter.pipeline.streams import Streams
from streamfilter.report.recording import Recording
from streamfilter.simulation import trials
from streamfilter.simulation.scoring import MEDIAN_OF
from streamfilter.simulation.trials import LENGTHS, RELIABLY, SITES, SIZED, USUAL_SIZE, Result

MAX_READINGS = 5_000_000  # of one stream; the rest of a longer recording is not used
HEADER = (
    "sensor",
    "σ",
    *(kind.name.lower() for kind in SIZED),
    "caught",
    "repaired",
    "error",
    "last value",
    "median",
    "changed",
)
_, OFFSET, DRIFT = (LENGTHS[kind] for kind in SIZED)
LEGEND = [
    f"spike, offset, drift: the smallest that is flagged at {RELIABLY:.0%} of {SITES} places, in "
    f"the sensor's units. An offset lasts {OFFSET} rows, and a drift reaches its size in {DRIFT}. "
    "σ is the sensor's standard deviation.",
    "caught: how much got an estimate, of gaps, stuck readings, and spikes, offsets, drifts and "
    f"noise of {USUAL_SIZE:g} σ. repaired: how much had it written in its place; the rest was "
    "flagged and kept. error: the mean error of the estimates. last value, median: the "
    f"same for the last reading before the fault, and for the median of the last {MEDIAN_OF}.",
    "changed: readings replaced in the recording as it is. Some may be real faults: "
    "`streamfilter clean --report` shows them.",
]


def evaluate_streams(
    recording: Recording, like: Streams, track: trials.Track
) -> dict[str, list[Result]]:
    """Start each stream as `like` started it. One with too few rows has no results."""
    streams, needed = recording.streams, trials.FEWEST_ROWS
    if (longest := max((recorded.rows for recorded in streams.values()), default=0)) < needed:
        raise UserError(f"trials need {needed} rows of one stream, and there are only {longest}.")
    found: dict[str, list[Result]] = {name: [] for name in streams}
    for name, recorded in streams.items():
        stream = Streams(like.settings, like.model).admit(name)
        if stream and recorded.sensors and recorded.rows >= needed:
            stream.filter.add_sensors(recorded.sensors)
            values = recorded.read(0, max(MAX_READINGS // len(recorded.sensors), 10 * needed)).raw
            on_change = name in like.by_name and like.by_name[name].holder.rows > 0
            found[name] = trials.evaluate(stream.filter, values, on_change, track)
    return found


def describe(found: Mapping[str, Sequence[Result]]) -> Iterator[Block]:
    for name, results in found.items():
        if len(found) > 1:
            yield Heading(name or "(no key)")
        yield from _stream(results) if results else ["Too few rows to try."]
    yield from LEGEND


def _stream(results: Sequence[Result]) -> Iterator[Block]:
    tried = [result for result in results if result.errors]
    if tried:
        yield Table(HEADER, "<" + ">" * (len(HEADER) - 1), [_line(result) for result in tried])
        yield _verdict(tried)
    if rest := [f"{r.sensor} ({_why_not_tried(r)})" for r in results if not r.errors]:
        yield f"Not tried: {', '.join(rest)}."


def _line(result: Result) -> list[str]:
    smallest = ["none" if np.isinf(size) else number(size, 2) for size in result.smallest.values()]
    repairs = [f"{share:.0%}" for share in (result.caught, result.repaired)]
    repairs += [number(error, 2) for error in result.errors.values()]
    return [result.sensor, number(result.sigma, 2), *smallest, *repairs, f"{result.changed:,}"]


def _verdict(tried: Sequence[Result]) -> str:
    errors = np.array([list(result.errors.values()) for result in tried])
    wins = int((errors[:, 0] < errors[:, 1:].min(axis=1)).sum())
    changed, readings = np.sum([(result.changed, result.readings) for result in tried], axis=0)
    return (
        f"Estimates beat both baselines on {wins} of {counted(len(tried), 'sensor')}. "
        f"As recorded, {changed:,} of {readings:,} readings ({percent(changed / readings)}) "
        "were changed."
    )


def _why_not_tried(result: Result) -> str:
    return f"a {result.role}" if result.role in ("state", "counter") else "too few good readings"
