"""The service on a real broker, with 16 sensors, 5% bad readings and default settings. Linux only.

python -m venv /tmp/quix && /tmp/quix/bin/pip install quixstreams
python -m benchmarks.service throughput --quix /tmp/quix/bin/python
python -m benchmarks.service mqtt keys latency takeover replicas memory
"""

import argparse
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.service.measures import MEASURES
from benchmarks.tabular import show
from tests.broker import Broker
from tests.service.rig import Rig

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("measures", nargs="+", choices=MEASURES)
parser.add_argument("--quix", help="the Python of an environment that has Quix Streams")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
    for name in options.measures:
        print(f"\n{MEASURES[name].__doc__}")
        with ExitStack() as rigs:

            def make_rig(rigs=rigs, **given):
                return rigs.enter_context(closing(Rig(broker.address, Path(folder), **given)))

            rows = MEASURES[name](make_rig, options)
            show(next(rows), rows)
