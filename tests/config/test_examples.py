"""The examples in config/ work, and the reference lists the settings as they are."""

import re
from pathlib import Path

import msgspec
import pytest
from msgspec import inspect

from streamfilter.config.loading import load_settings
from streamfilter.config.settings import Settings
from streamfilter.pipeline.messages import MessagePipeline

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.yaml")), ids=lambda path: path.name)
def test_each_example_loads(path, monkeypatch):
    monkeypatch.setenv("KAFKA_USERNAME", "cleaner")
    monkeypatch.setenv("KAFKA_PASSWORD", "secret")
    assert load_settings(path) != Settings()


def test_the_custom_mapping_reads_its_own_sample():
    path = ROOT / "config/custom-tags.yaml"
    sample = "".join(re.findall(r"^# {5}(.*)", path.read_text(), re.MULTILINE))
    pipeline = MessagePipeline(load_settings(path))
    pipeline.process([None], [sample.encode()], [0])
    pipeline.flush()
    assert pipeline.streams.by_name["north"].filter.sensors == ("TT204",)


def defaults(kind, prefix=""):
    """Each key, and its default as the reference writes it. None where words describe it."""
    for field in kind.fields:
        key, inner = prefix + field.name, getattr(field.type, "types", [field.type])[0]
        if isinstance(getattr(inner, "value_type", None), inspect.StructType):
            key, inner = f"{key}.<name>", inner.value_type
        if isinstance(inner, inspect.StructType):
            yield from defaults(inner, f"{key}.")
        elif field.required:
            yield key, "required"
        else:
            unset = field.default in (None, (), msgspec.NODEFAULT)
            plain = str(field.default).lower() if isinstance(field.default, bool) else field.default
            yield key, None if unset else f"`{plain}`"


def test_the_reference_has_every_key_with_its_default():
    text = (ROOT / "docs/configuration.md").read_text("utf-8")
    listed = dict(re.findall(r"^\| `([\w.<>]+)` \| (.*?) \|", text, re.MULTILINE))
    actual = dict(defaults(inspect.type_info(Settings)))
    assert listed.keys() == actual.keys()
    assert {key: listed[key] if actual[key] else None for key in actual} == actual
