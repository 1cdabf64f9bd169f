"""A configuration file as it was typed: its keys with their lines, and its values as text."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from streamfilter.base.errors import UserError

Key = tuple[str | int, ...]

MOST_BYTES = 4 << 20
MOST_VALUES = 200_000  # with aliases expanded
MOST_DEPTH = 20
VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
REPORTED = object()  # stands for a value whose problem is already noted


@dataclass(frozen=True)
class Scalar:
    """The setting's own type says what the text means: `no` and `0123` are fine names."""

    text: str
    quoted: bool
    private: bool  # from the environment: never shown in a message


@dataclass
class Document:
    path: Path | None = None
    content: dict[str, Any] = field(default_factory=dict)
    lines: dict[Key, int] = field(default_factory=dict)
    problems: list[tuple[int, str]] = field(default_factory=list)
    values: int = 0

    def add_problem(self, key: Key, problem: str, line: int | None = None) -> object:
        line = line or self.lines.get(key)
        place = f"{self.path}:{line}: " if line else ""
        name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key)
        self.problems.append((line or 0, f"{place}{name[1:] or 'settings'}: {problem}"))
        return REPORTED

    def report(self) -> str:
        lines = [text for _, text in sorted(self.problems, key=lambda problem: problem[0])]
        if len(lines) == 1:
            return lines[0]
        return "\n  ".join([f"the settings have {len(lines)} problems:", *lines])


class _Composer(yaml.SafeLoader):
    """Gives up on deep nesting at once, as PyYAML's time grows with its square."""

    def fetch_more_tokens(self) -> None:
        if self.flow_level + len(self.indents) > MOST_DEPTH:
            raise RecursionError
        super().fetch_more_tokens()


def read_document(path: Path) -> Document:
    document = Document(path)
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise UserError(f"{path} is over {MOST_BYTES >> 20} MB, so it is no configuration.")
        roots = [root for root in yaml.compose_all(data, _Composer) if not _is_null(root)]
        if len(roots) > 1:
            line = roots[1].start_mark.line + 1
            raise UserError(f"{path}:{line}: a second document starts here. Remove the `---`.")
        for root in roots:
            if not isinstance(root, yaml.MappingNode):
                raise UserError(f"{path}: expected lines of `key: value`, with a space after `:`.")
            document.content = _content(document, root, ())
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise UserError(_syntax_problem(path, data, error)) from None
    except RecursionError:
        raise UserError(f"{path} nests more than {MOST_DEPTH} levels deep.") from None
    return document


def _syntax_problem(path: Path, data: bytes, error: yaml.YAMLError) -> str:
    """PyYAML's own message quotes the file, where a password may stand."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return f"{path} is not UTF-8 text. Save it as UTF-8."
    place, problem = f"{path}:{error.problem_mark.line + 1}", error.problem or ""
    if "'\\t'" in problem:
        return f"{place}: YAML does not allow a tab here. Use spaces."
    if (at := data.find("\xa0".encode())) >= 0:
        line = data.count(b"\n", 0, at) + 1
        return f"{path}:{line}: this has a no-break space, as from a web page. Type a plain one."
    problem = re.sub(r" '[^<:,\]}`@%].*", "", problem)
    return (
        f"{place}: not valid YAML: {problem}. Check the indentation, put a space after each "
        "key's colon, and put 'single quotes' around a value that holds punctuation."
    )


def _is_null(node: yaml.Node) -> bool:
    return node.tag.endswith(":null")


def _content(document: Document, node: yaml.Node, key: Key) -> Any:
    document.values += 1
    if document.values > MOST_VALUES or len(key) > MOST_DEPTH:
        raise UserError(
            f"{document.path} holds over {MOST_VALUES:,} values or nests over {MOST_DEPTH} levels."
        )
    if not node.tag.startswith("tag:yaml.org,2002:") or ":python/" in node.tag:
        return document.add_problem(
            key, "YAML tags are not read. Quote a value that starts with `!`."
        )
    if isinstance(node, yaml.MappingNode):
        return _mapping(document, node, key)
    if isinstance(node, yaml.SequenceNode):
        for i, item in enumerate(node.value):
            document.lines[*key, i] = item.start_mark.line + 1
        return [_content(document, item, (*key, i)) for i, item in enumerate(node.value)]
    assert isinstance(node, yaml.ScalarNode)
    return None if _is_null(node) else _scalar(document, node, key)


def _mapping(document: Document, node: yaml.MappingNode, key: Key) -> dict[str, Any]:
    content: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for name, value in node.value:
        line = name.start_mark.line + 1
        if not isinstance(name, yaml.ScalarNode):
            document.add_problem(key, "a key must be a plain name. Quote it.", line)
        elif name.tag.endswith(":merge"):
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if isinstance(source, yaml.MappingNode):
                    merged = _content(document, source, key) | merged
                else:
                    document.add_problem(key, "`<<` takes the alias of a section.", line)
        elif name.value in content:
            first = document.lines[*key, name.value]
            document.add_problem(
                (*key, name.value), f"already set on line {first}. Keep one.", line
            )
        else:
            document.lines[*key, name.value] = line
            content[name.value] = _content(document, value, (*key, name.value))
    return merged | content


def _scalar(document: Document, node: yaml.ScalarNode, key: Key) -> object:
    """Fill in `${NAME}` and `${NAME:-default}`. `$${` is a plain `${`."""
    unset = []

    def fill(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name is None:
            return "${"
        if default is None and name not in os.environ:
            unset.append(name)
        return os.environ.get(name) or default or ""

    text = VARIABLE.sub(fill, node.value)
    for name in unset:
        document.add_problem(
            key,
            f"the environment variable {name} is not set. Set it, or give a default: "
            f"${{{name}:-value}}.",
        )
    return REPORTED if unset else Scalar(text, bool(node.style), private=text != node.value)
