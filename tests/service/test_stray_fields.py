"""One message with thousands of stray fields harms no later one."""

import json
from contextlib import closing

from streamfilter.config.loading import load_settings
from streamfilter.service.demo import round_trip
from streamfilter.service.kafka import connect
from tests.pipeline.formats import plant
from tests.pipeline.running import clean, records


def test_later_output_is_as_without_them(make_rig):
    rows, strays = records(plant(300)), {f"x{n}": n + 0.25 for n in range(9000)}
    sent = [row | strays if at in (0, 200) else row for at, row in enumerate(rows)]
    messages = [(None, json.dumps(row).encode(), None, None) for row in sent]
    kafka = make_rig().settings.kafka
    with closing(connect(kafka)) as cluster:
        out = [json.loads(m[1]) for m in round_trip(load_settings(kafka=kafka), cluster, messages)]
    assert out == [row | strays if at in (0, 200) else row for at, row in enumerate(clean(rows))]
