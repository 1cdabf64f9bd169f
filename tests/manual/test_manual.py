"""The README and the docs: their commands and examples run, and their links lead somewhere."""

import re
import shlex
import shutil
from contextlib import closing
from itertools import groupby
from pathlib import Path
from urllib.parse import urlsplit

import click
import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt

from streamfilter.cli import main
from streamfilter.config.loading import load_settings
from tests.service.rig import Rig

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
BROKER = "127.0.0.1:9092"
OFFLINE = {"clean", "demo", "evaluate", "fit", "health", "inspect", "regress"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page, *languages):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info in languages]


def anchors(page):
    parsed = tokens(page)
    titles = [parsed[i + 1].content for i, t in enumerate(parsed) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    return [
        urlsplit(to) for child in inline if (to := child.attrGet("href") or child.attrGet("src"))
    ]


def commands(page):
    """The words of each command, with pipelines and lists taken apart."""
    for line in "".join(blocks(page, "sh", "console")).replace("\\\n", " ").splitlines():
        words = shlex.split(line.removeprefix("$ "), comments=True)
        for between, part in groupby(words, {"|", "&&", "&", ">"}.__contains__):
            if not between:
                yield list(part)


def streamfilter(*arguments):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"streamfilter {shlex.join(arguments)}\n{result.output}"


def can_run(name, arguments):
    """Fails on a command or option that does not exist. False if it needs a broker or a file."""
    command = main.get_command(click.Context(main), name)
    assert command, f"there is no command {name}"
    if "--help" in arguments:
        return True
    if isinstance(command, click.Group):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    given, _, _ = command.make_parser(click.Context(command)).parse_args(list(arguments))
    inputs = [p.name for p in command.params if isinstance(p, click.Argument)] + ["config", "model"]
    needed = [given[key] for key in inputs if isinstance(given.get(key), str)]
    return name in OFFLINE and "kafka" not in given and all(Path(n).exists() for n in needed)


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    path = tmp_path_factory.mktemp("manual") / "plant.csv"
    streamfilter("demo", "--save", str(path))
    return path


@pytest.fixture
def folder(plant, tmp_path, monkeypatch):
    """What the manual takes for granted: the demo's recording, and the example settings."""
    shutil.copy(plant, tmp_path)
    shutil.copytree(ROOT / "config", tmp_path / "config")
    monkeypatch.chdir(tmp_path)


@each_page
def test_commands_and_examples_run(page, folder):
    for program, *arguments in commands(page):
        if program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        elif Path(program).name == "streamfilter" and can_run(arguments[0], arguments[1:]):
            streamfilter(*arguments)
    examples = [block for block in blocks(page, "python") if BROKER not in block]
    exec(compile("\n".join(examples), page.name, "exec"), {})


def test_the_quick_starts_producer_gets_a_repair_back(broker, folder, tmp_path, capsys):
    [example] = [
        block for block in blocks(ROOT / "docs/quickstart.md", "python") if BROKER in block
    ]
    with closing(Rig(broker.address, tmp_path)) as rig:
        rig.start().await_ready()
        exec(example.replace(BROKER, broker.address).replace('"sensors.', f'"{rig.name}.'), {})
    assert "'status': 'repaired'" in capsys.readouterr().out


@each_page
def test_settings_load(page, folder, monkeypatch):
    for text in blocks(page, "yaml"):
        for variable in re.findall(r"\$\{(\w+)\}", text):
            monkeypatch.setenv(variable, "secret")
        Path("example.yaml").write_text(text, "utf-8")
        kafka = {"bootstrap_servers": "localhost:9092", "input": "raw", "output": "clean"}
        # So that a fragment of `kafka` is whole.
        load_settings("example.yaml", kafka=None if "mqtt:" in text else kafka)


@each_page
def test_links_lead_somewhere(page):
    for link in (link for link in links(page) if not link.scheme):
        target = page.parent / link.path if link.path else page
        assert target.exists(), link.path
        assert not link.fragment or link.fragment in anchors(target), link.geturl()


def test_the_readme_lists_every_page():
    listed = {ROOT / link.path for link in links(PAGES[0])}
    assert listed >= set(PAGES[1:])


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_shell_completion(shell):
    def complete(**env):
        return CliRunner().invoke(main, prog_name="streamfilter", env=env).output

    assert "streamfilter" in complete(_STREAMFILTER_COMPLETE=f"{shell}_source")
    typed = {
        "COMP_WORDS": "streamfilter clean --rep",
        "COMP_CWORD": "--rep" if shell == "fish" else "2",
    }
    assert "--report" in complete(_STREAMFILTER_COMPLETE=f"{shell}_complete", **typed)
