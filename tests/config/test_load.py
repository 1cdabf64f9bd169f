from pathlib import Path

import pytest

from streamfilter.base.errors import UserError
from streamfilter.config.loading import load_settings
from streamfilter.config.settings import Settings

MINIMAL = """\
kafka:
  bootstrap_servers: localhost:9092
  input: sensors.raw
  output: sensors.clean
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content, **overrides):
        Path("c.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return load_settings("c.yaml", **overrides)

    return load


@pytest.fixture
def refusal(load):
    def refusal(content):
        with pytest.raises(UserError) as caught:
            load(content)
        return str(caught.value)

    return refusal


def test_the_minimal_file_keeps_every_default(load):
    settings = load(MINIMAL)
    assert (settings.kafka.input, settings.kafka.output) == ("sensors.raw", "sensors.clean")
    assert settings == Settings(kafka=settings.kafka)
    assert load("# nothing yet\n") == load("refit:\nsensors:\n") == load_settings() == Settings()


@pytest.mark.parametrize(
    "content",
    [
        MINIMAL.replace("\n", "\r\n").encode("utf-8-sig"),
        MINIMAL.encode("utf-16"),
        f"---\n{MINIMAL}...\n",
        "kafka: {bootstrap_servers: 'localhost:9092', input: sensors.raw, output: sensors.clean}",
    ],
)
def test_a_file_as_saved_gives_the_same_settings(content, load):
    assert load(content) == load(MINIMAL)


def test_the_setting_decides_what_a_value_means(load):
    settings = load(
        "mode: Flag\nalarm_rate: 1e-3\nmodel: 0123\nrefit: {window: '5_000', frozen: yes}\n"
        "sensors: {NO: {max: 10}, 007: {missing: [-9999, 1e30]}, 1.10: {min: -.5}}"
    )
    assert (settings.mode, settings.alarm_rate, settings.model) == ("flag", 0.001, "0123")
    assert (settings.refit.window, settings.refit.frozen) == (5000, True)
    assert list(settings.sensors) == ["NO", "007", "1.10"]
    assert settings.sensors["007"].missing == (-9999, 1e30)


def test_anchors_share_settings(load):
    sensors = load("sensors:\n a: &probe {min: 0, max: 9}\n b: {<<: *probe, max: 5}").sensors
    assert (sensors["b"].min, sensors["b"].max, sensors["a"].max) == (0, 5, 9)


def test_every_mistake_comes_at_once_with_its_line_key_and_cure(refusal):
    message = refusal(
        "kafka:\n  bootstrap.servers: a:1\n  input: raw\n"
        "mode: fix\nalarm_rate: 5%\nwindow: 500\n"
        "sensors:\n  flow: {min: 9, max: 1}\n  temp: {missing: [1, x]}\n"
        "mode: flag\nrefit:\n  frozen:\n"
    )
    expected = [
        "the settings have 9 problems:",
        "c.yaml:1: kafka: `output` is missing. Add it: text",
        "c.yaml:2: kafka.bootstrap.servers: no such key. Change it to `bootstrap_servers: ...`.",
        "c.yaml:4: mode: 'fix' does not fit. Give one of flag, reconcile, repair.",
        "c.yaml:5: alarm_rate: '5%' does not fit. Give a number, above 0 and at most 0.2.",
        "c.yaml:6: window: no such key. `window` belongs under `refit`: check the indentation.",
        "c.yaml:8: sensors.flow.min: 9 is above `max`, 1. Swap them.",
        "c.yaml:9: sensors.temp.missing[1]: 'x' does not fit. Give a number.",
        "c.yaml:10: mode: already set on line 4. Keep one.",
        "c.yaml:12: refit.frozen: the value is missing. Give true or false.",
    ]
    for line, start in zip(message.splitlines(), expected, strict=True):
        assert line.strip().startswith(start)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("refit:\n\twindow: 500", "c.yaml:2: YAML does not allow a tab"),
        ("mode:flag", "a space after `:`"),
        ("mode:\xa0flag\nmodel: a", "c.yaml:1: this has a no-break space"),
        ("mode: flag\n---\nmode: repair", "c.yaml:3: a second document"),
        ("model: é".encode("cp1252"), "Save it as UTF-8"),
        ("model: !!python/name:os.getcwd", "YAML tags are not read"),
        ("file: {separator: ab}", "file.separator: give one ASCII character"),
        ("file: {encoding: ansi-ish}", "file.encoding: no such encoding"),
        ("a: " + "[" * 5000, "nests more than"),
        ("a: &a [*a]", "nests over"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_names_the_cause(content, cause, refusal):
    assert cause in refusal(content)


def test_a_missing_file_is_the_users_mistake(tmp_path):
    with pytest.raises(UserError, match=r"cannot read .*gone\.yaml: No such file"):
        load_settings(tmp_path / "gone.yaml")


def test_environment_variables_are_values_and_never_yaml(load, monkeypatch):
    monkeypatch.setenv("SECRET", "a: [b # ${c}")
    monkeypatch.setenv("WINDOW", "500")
    settings = load("model: ${SECRET}/$${x}\nmode: ${UNSET:-flag}\nrefit:\n  window: ${WINDOW}")
    assert settings.model == "a: [b # ${c}/${x}"
    assert (settings.mode, settings.refit.window) == ("flag", 500)


def test_an_unset_variable_is_named(refusal):
    assert "c.yaml:1: model: the environment variable UNSET is not set" in refusal(
        "model: ${UNSET}"
    )


@pytest.mark.parametrize(
    "content",
    ["alarm_rate: ${SECRET}", "kafka:\n  password:hunter2", "model: 'hunter2", "model: *hunter2"],
)
def test_a_message_never_shows_a_secret(content, refusal, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    assert "hunter2" not in refusal(content)


def test_options_lie_over_the_file_key_by_key(load):
    settings = load("mode: flag\nrefit: {window: 500}", mode=None, refit={"frozen": True})
    assert (settings.mode, settings.refit.window, settings.refit.frozen) == ("flag", 500, True)
    with pytest.raises(UserError, match=r"^alarm_rate: 7 does not fit"):
        load("alarm_rate: 0.01", alarm_rate=7)
