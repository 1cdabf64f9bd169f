"""The same readings through each encoding, bytes to bytes, in CPU time on one thread.

Run it from the repository's root, with the `dev` extra: it uses the tests' encoders and registry.
Each figure is the best of three runs, taken after a first stretch of rows that warms the stream up.
"""

import argparse
import gc
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from readings import recording
from tabular import show
from threadpoolctl import threadpool_limits

sys.path.append(str(Path(__file__).parents[1]))

from tests.broker.registry import running_registry
from tests.encodings.peers import PEERS
from tests.encodings.running import START, new_pipeline

WARM, BATCH = 3000, 10_000


def microseconds(settings, messages):
    pipeline, (keys, values, _) = new_pipeline(settings), zip(*messages, strict=True)
    pipeline.process(keys[:WARM], values[:WARM], keys[:WARM])
    gc.collect()
    gc.freeze()  # the collector need not walk the benchmark's own data
    started = time.process_time()
    for at in range(WARM, len(keys), BATCH):
        batch = slice(at, at + BATCH)
        assert not pipeline.process(keys[batch], values[batch], keys[batch]).dead
    return 1e6 * (time.process_time() - started) / (len(keys) - WARM)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=60_000, help="timed rows of 16 sensors")
    frame = recording(WARM + parser.parse_args().rows)
    frame["time"] = range(START, START + len(frame))
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    with TemporaryDirectory() as folder, running_registry(Path(folder)) as url:
        peers = {name: kind(list(frame)[1:], url) for name, kind in PEERS.items()}
        inputs = {name: (peer.settings, peer.encode(rows)) for name, peer in peers.items()}
        runs = [{name: microseconds(*given) for name, given in inputs.items()} for _ in range(3)]
    best = {name: min(run[name] for run in runs) for name in inputs}
    header = "encoding", "µs a record", "speed against flat JSON"
    show(header, [(name, cost, best["json"] / cost) for name, cost in best.items()])


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
