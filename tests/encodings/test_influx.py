"""Line protocol, held against an independent parser."""

import pytest
from click.testing import CliRunner
from line_protocol_parser import parse_line

from streamfilter.cli import main
from streamfilter.codecs.editing import Unreadable
from streamfilter.codecs.influx.lines import Point, points
from tests.encodings.running import mutants, new_pipeline, reasons, restarting, steps, through, wave

INFLUX, JOINED = {"input": {"format": "influx"}}, {"input": {"format": "influx", "join": True}}
ODD = rb'kiln\ 2,area=north\ hall,x\,y=a\=b a\ b=61.50,n=17i,u=3u,mode="up, a=\"1\" \\",on=T 17724'
RANGE = {"sensors": {"a": {"max": 1000}}}


def clean(lines, settings=INFLUX, **more):
    return [value for _, value, _ in through(settings, [(None, v, None) for v in lines], **more)]


def kiln(rows, form="kiln a={a},b={b},c={c} {time}"):
    return [form.format(**row).encode() for row in rows]


def test_a_good_line_keeps_its_text():
    for line in clean([ODD] * 30, batch=15):
        head, tail = ODD.rsplit(b" ", 1)
        assert line.startswith(head + b",quality.status=") and line.endswith(b" " + tail)


def test_names_and_numbers_are_read_as_another_parser_reads_them():
    [point], expected = points(ODD), parse_line(ODD)
    assert (point.measurement, point.tags) == (expected["measurement"], expected["tags"])
    assert (point.fields.keys(), point.stamp) == (expected["fields"].keys(), expected["time"])


@pytest.mark.parametrize("batch", [5, 100])
def test_estimates_keep_the_type_and_the_series(batch):
    rows = [row | {"a": round(row["a"] * 10), "b": round(row["b"])} for row in wave(600, 500)]
    lines = kiln(rows, r'kiln,l=2\ x a={a}i,s="a=1,b",b={b}u,c={c} {time}')
    lines[550] = lines[550].replace(b",b=%du" % rows[550]["b"], b"")
    cleaned = clean(lines, batch=batch, **RANGE)
    spike, gap = (parse_line(cleaned[n]) for n in (500, 550))
    assert spike["tags"] == {"l": "2 x"} and spike["fields"]["s"] == "a=1,b"
    assert type(spike["fields"]["a"]) is int and spike["fields"]["a"] <= 1000
    assert (spike["fields"]["a.flag"], spike["fields"]["a.raw"]) == ("replaced", 50000.0)
    assert gap["fields"]["b.flag"] == "imputed" and b",b=%du," % gap["fields"]["b"] in cleaned[550]


def test_a_missing_reading_is_left_out():
    [line] = clean([b"kiln a=5000 1"], **RANGE)
    fields = parse_line(line)["fields"]
    assert "a" not in fields and (fields["a.flag"], fields["a.raw"]) == ("missing", 5000)


def test_many_lines_in_a_message_give_what_they_give_singly():
    lines = [line + b"\r\n" for line in kiln(wave(400, 350))]
    batches = [b"# note\n" + b"".join(lines[at : at + 8]) for at in range(0, 400, 8)]
    for delay in (0, 3):
        sent = [(None, value, None) for value in [*batches, b"", None]]
        *cleaned, empty, tombstone = [m[1] for m in restarting(INFLUX, sent, 7, delay=delay)]
        assert (len(cleaned), empty, tombstone) == (50, b"", None)
        assert b"".join(cleaned).replace(b"# note\n", b"") == b"".join(clean(lines, delay=delay))


@pytest.mark.parametrize("delay", [0, 3])
def test_many_lines_in_a_message_are_read_in_bulk(delay):
    lines = kiln(wave(400, 350))
    sent = [(b"k", b"\n".join(lines[at : at + 8]), [["n", b"%d" % at]]) for at in range(0, 400, 8)]
    assert new_pipeline(INFLUX).codec.scan([b"k"], [sent[0][1]]).counts == [8]
    assert restarting(INFLUX, sent, 17, delay=delay) == through(INFLUX, sent, 3, delay=delay)


def test_series_are_streams_whatever_the_order_of_their_tags():
    pipeline = new_pipeline(INFLUX)
    lines = b"kiln,x=1,y=2 a=1", b"kiln,y=2,x=1 a=2", b"kiln,x=2,y=2 a=3"
    list(steps(pipeline, [(b"%d" % n, line, None) for n, line in enumerate(lines)]))
    assert list(pipeline.streams.by_name) == ["kiln,x=1,y=2", "kiln,x=2,y=2"]


def test_no_estimate_overwrites_the_reading_of_another_line():
    lines = [
        b"kiln %b=%f %d" % (n.encode(), row[n], row["time"]) for row in wave(400) for n in "abc"
    ]
    cleaned = restarting(INFLUX, [(None, line, None) for line in lines], 500)
    found = [parse_line(value)["fields"].keys() & set("abc") for _, value, _ in cleaned]
    assert found == [{name} for name in "abc" * 400]


@pytest.mark.parametrize("batch", [1, 500])
def test_a_point_that_is_split_over_lines_keeps_its_readings(batch):
    *rows, last = wave(301)
    lines = kiln(rows, "kiln a={a},b={b} {time}")
    lines += kiln([last], "kiln a={a} {time}") + kiln([last], "kiln b={b} {time}")
    first, second = (parse_line(line)["fields"] for line in clean(lines, batch=batch)[-2:])
    merged = first | second
    assert (merged["a"], merged["b"]) == (last["a"], last["b"]) and "a.flag" not in second


def test_joined_lines_fill_each_others_gaps():
    lines = [
        b'opc,id=%b v=%di,Quality="OK (0x0)" %d\n' % (n.encode(), row[n] * 10, row["time"])
        for row in wave(600)
        for n in "abc"
    ]
    lost = parse_line(lines.pop(1500))
    lines[1600] = lines[1600].replace(b"OK (0x0)", b"BadSensorFailure (0x808C0000)")
    cleaned = [parse_line(m[1]) for m in restarting(JOINED, [(None, v, None) for v in lines], 700)]
    [added] = [point for point in cleaned if point["fields"].get("quality.added")]
    assert (added["tags"], added["time"]) == (lost["tags"], lost["time"])
    assert type(added["fields"]["v"]) is int and added["fields"]["v.flag"] == "imputed"
    [bad] = [point["fields"] for point in cleaned if "v.source" in point["fields"]]
    assert "Uncertain" in bad["Quality"] and bad["v.flag"] == "replaced"


def test_telegrafs_bad_status_is_honoured():
    lines = kiln(wave(500), 'kiln a={a},b={b},Quality="OK (0x0)" {time}')
    lines[450] = lines[450].replace(b"OK (0x0)", b"BadSensorFailure (0x808C0000)")
    fields = parse_line(clean(lines, batch=100)[450])["fields"]
    assert (fields["a.cause"], fields["b.cause"]) == ("source", "source")


def test_a_second_cleaning_overwrites_no_verdict():
    once = clean(kiln(wave(400, 350)))
    for first, second in zip(once, clean(once, batch=50), strict=True):
        [point] = points(second)  # which refuses a field that comes twice
        assert "quality_2.status" in point.fields and "a.raw.flag_2" not in point.fields
        assert point.fields["quality.status"] in first


def test_bad_lines_are_dead_letters():
    bad = b"kiln", b"kiln a=", b"kiln a=NaN", b"k,t= a=1", b'k a="x', b"k a=1 x", b"k a=1,a=2"
    bad += b"k a=-1u", b"k a=9223372036854775808i", b"k\xff a=1", b'{"a": 1}', b"k a=1\nbad"
    assert reasons(INFLUX, *bad) == ["malformed"] * len(bad)
    long = b"k a=" + b"1" * 800_000 + b"x", b"k" + b",a=b" * 200_000, b"k a=1" * 200_000
    assert reasons(INFLUX, *long) == ["malformed", "malformed", "too_large"]


def test_whatever_is_accepted_comes_out_as_line_protocol_alike_in_bulk_and_singly():
    bulk, singly = new_pipeline(INFLUX, **RANGE), new_pipeline(INFLUX, **RANGE)
    singly.codec.scan = lambda keys, values: None
    accepted = 0
    for line in mutants(ODD.replace(b"on=T", b"a=2e3"), 1500):
        try:
            accepted += any(isinstance(point, Point) for point in list(points(line)))
        except Unreadable:
            assert bulk.codec.scan([None], [line]) is None, line
            continue
        [one], [other] = (steps(p, [(None, line, None)] * 10) for p in (bulk, singly))
        assert one.values == other.values, line
        assert list(points(one.values[-1]))
    assert accepted > 200


def test_a_file_is_cleaned_as_a_topic_is(tmp_path):
    lines, source, target = kiln(wave(400, 350)), tmp_path / "in.txt", tmp_path / "out.lp"
    source.write_bytes(b"\r\n".join([b"# exported", *lines, b"broken"]))

    def run(*arguments):
        return CliRunner().invoke(main, list(map(str, arguments)))

    run("clean", source.rename(source := source.with_suffix(".lp")), "-o", target, "--live")
    assert target.read_bytes().splitlines() == [b"# exported", *clean(lines)]
    assert '"line":402' in (tmp_path / "out.lp.dead-letters.jsonl").read_text()
    (source := tmp_path / "unnamed").write_bytes(b"\n".join(lines))
    assert run("clean", source, "-o", target).exit_code == 0
    assert parse_line(target.read_bytes().splitlines()[350])["fields"]["a.raw"] == 5000
    assert "End the name in .lp" in run("clean", source, "-o", tmp_path / "out.csv").output
