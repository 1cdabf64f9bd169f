"""The `quality` field as an Avro record."""

from functools import lru_cache
from typing import Any

from streamfilter.codecs.quality import Quality
from streamfilter.codecs.registry.avro.binary import text
from streamfilter.codecs.registry.schema import as_text, raw_of
from streamfilter.codecs.wire import double, zigzag

FIGURES = "low", "high", "estimate"
_word = lru_cache(maxsize=20_000)(text)


def field(name: str) -> dict[str, Any]:
    def record(title: str, **fields: Any) -> dict[str, Any]:
        listed = [{"name": name, "type": kind} for name, kind in fields.items()]
        return {"type": "record", "name": f"streamfilter.{name}.{title}", "fields": listed}

    finding = record(
        "Finding",
        flag="string",
        cause="string",
        raw=["null", "double", "string"],
        **{word: ["null", "double"] for word in FIGURES},
        code=["null", "long"],
        source=["null", "string"],
    )
    quality = record(
        "Quality",
        status="string",
        anomaly="boolean",
        p_value=["null", "double"],
        regime=["null", "int"],
        model="long",
        skipped=["null", "string"],
        added="boolean",
        sensors={"type": "map", "values": finding},
    )
    return {"name": name, "type": ["null", quality], "default": None}


def encoded(quality: Quality) -> bytes:
    p_value, findings = quality["p_value"], quality["sensors"]
    before, after = _around_p_value(
        quality["status"],
        quality["anomaly"],
        quality["regime"],
        quality["model"],
        quality.get("skipped"),
        "added" in quality,
    )
    parts = [before, b"\0" if p_value is None else b"\2" + double(p_value), after]
    if findings:
        parts.append(zigzag(len(findings)))
    for name, finding in findings.items():
        parts += _word(name), _word(finding["flag"]), _word(finding["cause"])
        raw = raw_of(finding)
        for cell in (raw, *map(finding.get, FIGURES)):
            if cell is None:
                parts.append(b"\0")
            else:
                parts += (b"\4", text(cell)) if type(cell) is str else (b"\2", double(cell))
        parts.append(b"\2" + zigzag(finding["code"]) if "code" in finding else b"\0")
        parts.append(b"\2" + text(as_text(finding["source"])) if "source" in finding else b"\0")
    parts.append(b"\0")
    return b"".join(parts)


@lru_cache(maxsize=4096)
def _around_p_value(
    status: str, anomaly: bool, regime: int | None, model: int, skipped: str | None, added: bool
) -> tuple[bytes, bytes]:
    after = (
        b"\0" if regime is None else b"\2" + zigzag(regime),
        zigzag(model),
        b"\2" + text(skipped) if skipped else b"\0",
        bytes((added,)),
    )
    return b"\2" + text(status) + bytes((anomaly,)), b"".join(after)
