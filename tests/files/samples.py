"""A small table, and the ways in which people save it."""

import numpy as np
import pandas as pd
from click.testing import CliRunner

from streamfilter.cli import main

SENSORS = ["flow", "power", "temp", "pulses"]


def plant(rows=60, seed=0):
    random = np.random.default_rng(seed)
    load = np.sin(np.arange(rows) / 20) + random.normal(0, 0.05, (4, rows))
    return pd.DataFrame(
        {
            "time": pd.date_range("2026-03-11", periods=rows, freq="h").astype(str),
            "unit": random.choice(["Pümp A", "P-101"], rows),
            "flow": (41 + 3 * load[0]).round(2),
            "power": (1500 + 700 * load[1]).round(1),
            "temp": (5 * load[2] - 2).round(3),
            "pulses": (1500 + 700 * load[3]).astype(int),
        }
    )


def as_csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def as_json_lines(frame):
    return frame.to_json(orient="records", lines=True, force_ascii=False)


def spelled(frame, spell):
    return frame.assign(**{name: frame[name].map(spell) for name in SENSORS})


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def with_line(text, number, line):
    """The text with one more line, which has this number."""
    lines = text.splitlines(keepends=True)
    lines.insert(number - 1, line + "\n")
    return "".join(lines)


def clean(path, *options):
    """The cleaned table, and what the command said."""
    output = path.with_name("out.csv")
    result = CliRunner().invoke(main, ["clean", str(path), "-o", str(output), *options])
    assert result.exit_code == 0, (result.output, result.exception)
    return pd.read_csv(output, low_memory=False), result.output
