"""Cleaner and the message pipeline beside River's HalfSpaceTrees, in CPU time on one thread.

Settings are the defaults, and 5% of the simulated readings are faulty or missing. Each figure
includes refits, and is taken after a first stretch of rows in which the streams warm up.
"""

import argparse
import gc
import time
import tracemalloc

import msgspec
import numpy as np
import pandas as pd
from readings import SENSORS, recording
from river import anomaly
from tabular import show
from threadpoolctl import threadpool_limits

from streamfilter import Cleaner
from streamfilter.base.rows import RowBatch
from streamfilter.config.settings import Settings
from streamfilter.filter.filter import Filter
from streamfilter.pipeline.messages import MessagePipeline

WARM, BATCH = 3000, 10_000


def records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def microseconds(work, items, warm=WARM):
    """For each item after the first `warm`."""
    work(items[:warm])
    rest = items[warm:]
    gc.collect()
    gc.freeze()  # the collector need not walk the benchmark's own data
    start = time.process_time()
    work(rest)
    return 1e6 * (time.process_time() - start) / len(rest)


def one_by_one(step):
    def work(items):
        for item in items:
            step(item)

    return work


def river(frame):
    """It needs readings from 0 to 1 and without gaps, and is given them free of charge."""
    cells = frame.drop(columns="time").ffill().bfill()
    rows = ((cells - cells.min()) / (cells.max() - cells.min())).to_dict("records")
    trees = anomaly.HalfSpaceTrees(seed=0)
    return microseconds(one_by_one(lambda row: (trees.score_one(row), trees.learn_one(row))), rows)


def filter_alone(frame):
    alone = Filter(Settings())
    alone.add_sensors(frame.columns[1:])
    values = np.ascontiguousarray(frame.iloc[:, 1:], float)
    return microseconds(lambda part: alone.process(RowBatch.untimed(part)), values)


def messages(contents, keys=1, format="json", warm=WARM, bulk=True):
    """With several keys, each sends every one of the contents, in turn."""
    pipeline = MessagePipeline(msgspec.convert({"input": {"format": format}}, Settings))
    if not bulk:
        pipeline.codec.scan = lambda bodies: None
    names = [b"%d" % key for key in range(keys)]
    pairs = [(key, value) for value in map(msgspec.json.encode, contents) for key in names]

    def work(pairs):
        for start in range(0, len(pairs), BATCH):
            batch = pairs[start : start + BATCH]
            pipeline.process(*zip(*batch, strict=True), range(len(batch)))

    return microseconds(work, pairs, warm * keys)


def as_tags(rows):
    return [
        {"tag": tag, "value": value, "time": row["time"]}
        for row in rows
        for tag, value in row.items()
        if tag != "time" and value is not None
    ]


def megabytes_a_stream(frame, streams=10):
    mixed = pd.concat(frame[: 2 * WARM].assign(pump=key) for key in range(streams))
    cleaner = Cleaner(input={"stream": "pump"})
    tracemalloc.start()
    cleaner.clean(mixed)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held / streams / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=60_000, help="timed rows of 16 sensors")
    parser.add_argument("--keys", type=int, default=1000)
    parser.add_argument("--sensors", type=int, default=1000, help="of the wide stream")
    given = parser.parse_args()

    frame = recording(WARM + given.rows)
    rows = records(frame)
    trees, alone = river(frame), filter_alone(frame)
    whole = microseconds(Cleaner().clean, frame)
    single = microseconds(one_by_one(Cleaner().clean_one), rows)
    wide = microseconds(Cleaner().clean, recording(2 * WARM, given.sensors))
    flat = messages(rows)
    singly = messages(rows, bulk=False)
    early = messages(rows[:1000], warm=500)
    keyed = messages(rows[:1000], given.keys, warm=500)
    tags = messages(as_tags(rows[: 4 * WARM]), format="tags", warm=WARM * SENSORS)
    narrow = microseconds(Cleaner().clean, frame[: 2 * WARM])  # the same rows as the wide one
    per_reading = (narrow / SENSORS) / (wide / given.sensors)
    show(
        ("work", "µs a record", "against", "speed"),
        [
            ("River HalfSpaceTrees, score and learn", trees, "", ""),
            ("The filter alone", alone, "River", trees / alone),
            ("`Cleaner.clean`", whole, "River", trees / whole),
            ("`Cleaner.clean_one`", single, "River", trees / single),
            ("`Cleaner.clean`, rows 3,000 to 6,000", narrow, "River", trees / narrow),
            (f"The same, {given.sensors:,} sensors", wide, "16, a reading", per_reading),
            ("Flat JSON, bytes to bytes", flat, "", ""),
            ("The same, by msgspec alone", singly, "flat JSON", flat / singly),
            (f"The same, {given.keys:,} keys, rows 500 to 1,000", keyed, "one key", early / keyed),
            ("One tag a message", tags, "flat JSON", flat / tags),
        ],
    )
    print(f"A {SENSORS}-sensor stream with a full window holds {megabytes_a_stream(frame):.2f} MB.")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
