"""Run messages through a pipeline."""

import json

import msgspec

from streamfilter.config.settings import Settings
from streamfilter.pipeline.messages import MessagePipeline


def settings(**given):
    return msgspec.convert(given, Settings)


def pipeline(format="json", **given):
    return MessagePipeline(
        settings(**given | {"input": {"format": format, **given.get("input", {})}})
    )


def feed(pipe, messages, batch=10**9, flush=True):
    """Keys and values out. A message is a key and a value, or a value; as bytes or as content."""
    pairs = [message if type(message) is tuple else (None, message) for message in messages]
    keys = [key for key, _ in pairs]
    values = [v if v is None or type(v) is bytes else json.dumps(v).encode() for _, v in pairs]
    results = []
    for start in range(0, len(pairs), batch):
        part = slice(start, start + batch)
        results.append(pipe.process(keys[part], values[part], list(range(len(pairs))[part])))
    results += [pipe.flush()] if flush else []
    assert not any(result.dead for result in results)
    return [pair for result in results for pair in zip(result.keys, result.values, strict=True)]


def clean(messages, format="json", **given):
    """The cleaned messages' content."""
    return [json.loads(value) for _, value in feed(pipeline(format, **given), messages)]


def records(frame):
    """A frame's rows as dicts, with None for a gap."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
