"""Rows to send, and ways to send messages of a key, a value and headers."""

import random

import numpy as np

from streamfilter.codecs.registry.framing import with_id_in_front
from streamfilter.config.loading import load_settings
from streamfilter.pipeline.messages import MessagePipeline

START = 1_800_000_000


def wave(rows, spike=None):
    """Three related readings that take the filter little to learn. `a` is 5000 in row `spike`."""
    level = 50 + 10 * np.sin(np.arange(rows) / 20)
    values = level[:, None] * [1, 2, -3] + np.random.default_rng(0).normal(0, 0.3, (rows, 3))
    if spike:
        values[spike, 0] = 5000
    return [
        {"time": START + t, "a": a, "b": b, "c": c} for t, (a, b, c) in enumerate(values.tolist())
    ]


def new_pipeline(settings, **more):
    return MessagePipeline(load_settings(**settings, **more))


def steps(pipeline, messages, batch=10**9):
    messages = [with_id_in_front((key, value, None, headers)) for key, value, headers in messages]
    for start in range(0, len(messages), batch):
        keys, values, _, headers = zip(*messages[start : start + batch], strict=True)
        yield pipeline.process(keys, values, headers)


def output(results):
    results = list(results)
    assert not [letter for result in results for letter in result.dead]
    return [message for result in results for message in zip(*result[:3], strict=True)]


def through(settings, messages, batch=10**9, **more):
    pipeline = new_pipeline(settings, **more)
    return output([*steps(pipeline, messages, batch), pipeline.flush()])


def restarting(settings, messages, batch, **more):
    """The same, with a new pipeline from a snapshot for each batch."""
    results, parts = [], {}
    for start in range(0, len(messages), batch):
        pipeline = new_pipeline(settings, **more)
        pipeline.restore(parts)
        results += steps(pipeline, messages[start : start + batch])
        parts = {name: part for name, part in pipeline.snapshot() if part is not None}
    return output([*results, pipeline.flush()])


def reasons(settings, *values, key=None):
    [result] = steps(new_pipeline(settings), [(key, value, None) for value in values])
    return [letter.reason for letter in result.dead]


def mutants(value, count, seed=0):
    rng = random.Random(seed)
    for _ in range(count):
        data = bytearray(value)
        for _ in range(rng.choice((1, 1, 2, 5))):
            at = rng.randrange(len(data) + 1)
            letters = rng.choice((value, range(256), b'\\", =\n#iue-.0\x00\x80\xff'))
            data[at : at + rng.choice((0, 1, 1, 4))] = rng.choices(
                letters, k=rng.choice((0, 1, 1, 2))
            )
        yield bytes(data)
