"""A table's shape is told from its cells, whatever its columns are called."""

import io

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from streamfilter.cli import main
from streamfilter.config.settings import Settings
from streamfilter.files.input_file import InputFile
from streamfilter.files.structure import find_structure
from streamfilter.files.table_reader import TableReader
from tests.files.samples import SENSORS, as_csv, clean, plant

WIDE = plant(300).drop(columns="unit")
STAMPS = pd.to_datetime(WIDE.time)


def long(wide):
    return wide.melt("time", var_name="tag").sort_values("time", kind="stable", ignore_index=True)


def structure(path):
    with InputFile(path, Settings().file) as source:
        reader = TableReader(source)
        settings, time = find_structure(reader, Settings(), reader.first.column_names)
    given = settings.input
    found = {"tag": given.tag, "series": given.series, "value": given.value, "stream": given.stream}
    return {"time": time} | {key: value for key, value in found.items() if value}


def verdicts(cleaned, value):
    return cleaned[[value, f"{value}.flag", "quality.status", "quality.p_value"]].to_numpy(str)


LONG = long(WIDE).astype({"value": object})
LONG.loc[1001, "value"] = "unavailable"
FOREIGN = LONG.set_axis(["Zeitpunkt", "Messstelle", "Wert"], axis=1)
WHEN = pd.to_datetime(LONG.time)
SAME_READINGS = {
    "other words": FOREIGN,
    "tag after tag": FOREIGN.sort_values(
        "Messstelle", key=lambda c: c.map(SENSORS.index), kind="stable"
    ),
    "further columns": FOREIGN.assign(Gültig=1, Zeit_ms=WHEN.astype("int64") / 7),
    "epoch": FOREIGN.assign(Zeitpunkt=WHEN.astype("datetime64[ms]").astype("int64")),
    "padded tags": FOREIGN.assign(Messstelle=LONG.tag.mask(LONG.index % 7 == 0, " " + LONG.tag)),
    "date and time apart": FOREIGN.assign(
        Zeitpunkt=WHEN.dt.strftime("%d.%m.%Y"), Uhrzeit=WHEN.dt.strftime("%H:%M")
    ),
    "split date": FOREIGN.drop(columns="Zeitpunkt").assign(
        J=WHEN.dt.year, M=WHEN.dt.month, T=WHEN.dt.day, S=WHEN.dt.hour
    ),
}


@pytest.mark.parametrize("form", SAME_READINGS)
def test_a_long_table_in_any_language_is_cleaned_as_one_in_english(save, form):
    expected = clean(save(as_csv(LONG)))[0]
    cleaned, said = clean(path := save(as_csv(SAME_READINGS[form])))
    assert "This is a long table" in said and cleaned["Wert.cause"][1001] == "unreadable"
    np.testing.assert_array_equal(verdicts(cleaned, "Wert"), verdicts(expected, "value"))
    health = CliRunner().invoke(main, ["health", str(path.with_name("out.csv"))]).output
    assert "of 4 sensors" in health and "in records" not in health


def test_an_archives_marker_is_no_tag(save):
    marker = pd.DataFrame([[LONG.time[800], "$RT_OFF$", 0]], columns=FOREIGN.columns)
    cleaned = clean(save(as_csv(pd.concat([FOREIGN[:801], marker, FOREIGN[801:]]))))[0]
    assert len(cleaned) == len(LONG) + 1


def stations(ids, rows=300):
    tables = (plant(rows, seed).drop(columns="unit").assign(place=n) for seed, n in enumerate(ids))
    return pd.concat(tables).sort_values("time", kind="stable", ignore_index=True)


def jittered(table):
    late = pd.to_timedelta(np.random.default_rng(0).integers(900, size=len(table)), "ms")
    return table.assign(time=pd.to_datetime(table.time) + late).sort_values("time")


def named(table):
    return table.rename(columns={"tag": "was", "value": "wie"})


TAGS = {"time": ("time",), "tag": "was", "value": "wie"}
ONE_SERIES = {"time": ("time",)}
MANY = np.random.default_rng(0).normal(size=(8, 1500))
SHAPES = {
    "each reading has its own stamp": (named(jittered(long(WIDE))), TAGS),
    "a first tag longer than the sample": (
        named(plant(1500).melt("time", SENSORS, var_name="tag")),
        TAGS,
    ),
    "more tags than the sample has rows": (
        named(long(pd.DataFrame(MANY).add_prefix("T").assign(time=WIDE.time))),
        TAGS,
    ),
    "device and tag": (
        named(stations("AB").melt(["time", "place"], var_name="tag").sort_values("time")),
        TAGS | {"series": ("place",)},
    ),
    "named stations": (stations(["north", "south"]), ONE_SERIES | {"stream": "place"}),
    "numbered stations": (stations([9101, 9107, 9122]), ONE_SERIES | {"stream": "place"}),
    "a label beside one sensor": (plant(300)[["time", "unit", "flow"]], ONE_SERIES),
    "a label and uneven stamps": (jittered(plant(300)[["time", "unit", "flow"]]), ONE_SERIES),
    "coarse stamps": (plant(1000).assign(time=WIDE.time.repeat(10)[:1000].array), ONE_SERIES),
    "a meter's total": (WIDE.assign(time=1e9 + WIDE.index).add_prefix("m"), {"time": ()}),
    "a spreadsheet's days": (
        named(long(WIDE.assign(time=46_092 + WIDE.index / 24))).rename(columns={"time": "wann"}),
        TAGS | {"time": ("wann",)},
    ),
    "each row twice": (plant(300).loc[np.arange(600) // 2], ONE_SERIES),
    "a date and an hour": (WIDE.assign(time=STAMPS.dt.date, uur=STAMPS.dt.hour), ONE_SERIES),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_series_are_found_and_none_is_made_up(save, shape):
    table, expected = SHAPES[shape]
    assert structure(save(as_csv(table))) == expected


def test_stations_that_share_stamps_get_a_stream_each(save):
    path = save(as_csv(stations([9101, 9107, 9122]), header=False))
    cleaned, said = clean(path)
    assert "Each 'column_6' is cleaned as its own stream" in said and "in 3 streams" in said
    assert cleaned.equals(clean(path, "--stream", "column_6")[0])
    assert "streams" not in clean(path, "--stream", "none")[1]


def test_a_count_that_may_be_machines_or_time_is_refused(save):
    table = stations([1, 2, 3])
    path = save(as_csv(table.assign(flow=table.flow * table.place)))
    result = CliRunner().invoke(main, ["clean", str(path), "-o", "-"])
    assert result.exit_code == 2 and "--stream 'place'" in result.output


@pytest.mark.parametrize(
    "parts",
    [
        {"#YY": "%Y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"},
        {"YY": "%y", "MM": "%m", "DD": "%d", "hh": "%H"},
        {"jour": "%-d", "mois": "%-m", "an": "%Y", "heure": "%-H"},
    ],
)
def test_a_split_date_is_the_time_and_no_sensor(save, parts):
    stamps = STAMPS - pd.Timedelta(days=20)  # over the end of February
    table = pd.DataFrame({name: stamps.dt.strftime(code) for name, code in parts.items()})
    path = save(as_csv(table.join(WIDE[SENSORS]), sep=" "))
    cleaned = clean(path)[0]
    assert [name for name in cleaned if name.endswith(".flag")] == [f"{s}.flag" for s in SENSORS]
    assert cleaned[list(parts)].equals(pd.read_csv(io.StringIO(as_csv(table))))
    assert (
        "next 25 h" in CliRunner().invoke(main, ["health", str(path.with_name("out.csv"))]).output
    )


@pytest.mark.parametrize(("word", "rows"), [("#DIV/0!", [0]), ("MM", np.arange(300) % 3 != 1)])
def test_a_column_with_words_for_missing_readings_is_a_sensor_from_the_start(save, word, rows):
    table = WIDE.astype({"flow": object})
    table.loc[rows, "flow"] = word
    cleaned = clean(save(as_csv(table)))[0]
    assert (cleaned["flow.cause"] == "unreadable").equals(table.flow == word)
    assert (cleaned["flow.raw"][rows] == word).all()
