"""Hold a document against the types of the settings, and note everything that does not fit.

The walk knows no single setting. A section checks its keys against each other in a method
`problems()`, which yields pairs of a key and a sentence.
"""

import operator
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect as types

from streamfilter.config.yaml_file import REPORTED, Document, Key, Scalar

TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
NUMBER = re.compile(r"[-+]?(0|[1-9][\d_]*)?(\.\d*)?([eE][-+]?\d+)?")
BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
SECTIONS = (types.StructType, types.DictType)
describe = cache(types.type_info)


def validate(document: Document, kind: type) -> Any:
    """An instance of `kind`, of use only if the document has gained no problems."""
    return _Validator(document, describe(kind)).value(document.content, describe(kind), ())


class _Validator:
    def __init__(self, document: Document, root: types.Type) -> None:
        self.add_problem, self.lines, self.root = document.add_problem, document.lines, root

    def value(self, given: Any, kind: types.Type, key: Key) -> Any:
        if given is REPORTED:
            return REPORTED
        options = _options(kind)
        if hasattr(given, "tolist"):  # NumPy's numbers and arrays
            given = given.tolist()
        if isinstance(given, msgspec.Struct):
            given = msgspec.structs.asdict(given)
        if isinstance(given, Mapping):
            for option in options:
                if isinstance(option, types.StructType):
                    return self.section(given, option, key)
                if isinstance(option, types.DictType):
                    return self.names(given, option, key)
        elif isinstance(given, list | tuple | set | frozenset):
            for option in options:
                if isinstance(option, types.VarTupleType):
                    return self.items(given, option, key)
        else:
            for meaning in _meanings(given, options):
                for option in options:
                    with suppress(ValueError):
                        return _fitted(meaning, option)
            for option in options:
                if isinstance(option, types.VarTupleType):
                    return self.items([] if given is None else [given], option, key, lone=True)
                if isinstance(option, SECTIONS) and given is None:
                    return self.value({}, option, key)
        return self.add_problem(key, _mismatch(given, options))

    def items(self, given: Any, kind: types.VarTupleType, key: Key, lone: bool = False) -> Any:
        items = tuple(
            self.value(item, kind.item_type, key if lone else (*key, i))
            for i, item in enumerate(given)
        )
        return REPORTED if REPORTED in items else items

    def names(self, given: Mapping[Any, Any], kind: types.DictType, key: Key) -> Any:
        named = {str(n): self.value(v, kind.value_type, (*key, str(n))) for n, v in given.items()}
        return REPORTED if REPORTED in named.values() else named

    def section(self, given: Mapping[str, Any], kind: types.StructType, key: Key) -> Any:
        fields = {field.encode_name: field for field in kind.fields}
        values, meant = {}, set()
        for name, value in given.items():
            if name not in fields:
                meant.add(self.unknown(str(name), list(fields), key))
            else:
                values[fields[name].name] = self.value(value, fields[name].type, (*key, name))
        for name, field in fields.items():
            if field.required and field.name not in values:
                values[field.name] = REPORTED
                if name not in meant:
                    self.add_problem(key, f"`{name}` is missing. Add it: {_wanted(field.type)}.")
        failed = {name for name, value in values.items() if value is REPORTED}
        if any(field.required and field.name in failed for field in kind.fields):
            return REPORTED
        try:
            section = kind.cls(**{name: values[name] for name in values.keys() - failed})
        except (ValueError, TypeError) as error:
            return self.add_problem(key, str(error))
        for name, problem in _cross_checks(section):
            if failed.isdisjoint(re.findall(r"\w+", f"{name} {problem}")):  # else a mere echo
                self.add_problem((*key, *name.split(".")), problem)
        return REPORTED if failed else section

    def unknown(self, name: str, known: list[str], key: Key) -> str | None:
        """Report a key that the section lacks, and return the one that was probably meant."""
        shown = re.split(r"[:=\s]", name)[0]  # `password:hunter2` reads as one key
        plain = re.sub(r"[-. ]", "_", re.split(r"[:=]", name)[0].lower())
        homes = [path for path in _paths(self.root) if plain in (path[-1], "_".join(path))]
        close = get_close_matches(plain, known, n=1, cutoff=0.75 if homes else 0.6)
        if close:
            cure = f"Change it to `{close[0]}: ...`."
        elif homes:
            places = (f"under `{'.'.join(h[:-1])}`" if h[1:] else "at the top" for h in homes)
            cure = f"`{homes[0][-1]}` belongs {' or '.join(places)}: check the indentation."
        else:
            cure = f"Remove it, or choose from {', '.join(known)}."
        self.add_problem((*key, shown), f"no such key. {cure}", self.lines.get((*key, name)))
        return close[0] if close else None


def _cross_checks(section: Any) -> Iterator[tuple[str, str]]:
    low, high = getattr(section, "min", None), getattr(section, "max", None)
    if low is not None and high is not None and low > high:
        yield "min", f"{low:g} is above `max`, {high:g}. Swap them."
    if hasattr(section, "problems"):
        yield from section.problems()


def _options(kind: types.Type) -> tuple[types.Type, ...]:
    if isinstance(kind, types.Metadata):
        return _options(kind.type)
    if isinstance(kind, types.UnionType):
        return tuple(option for member in kind.types for option in _options(member))
    return (kind,)


def _paths(kind: types.Type) -> Iterator[tuple[str, ...]]:
    for option in _options(kind):
        if isinstance(option, types.DictType):
            yield from (("<name>", *path) for path in _paths(option.value_type))
        elif isinstance(option, types.StructType):
            for field in option.fields:
                yield (field.encode_name,)
                yield from ((field.encode_name, *path) for path in _paths(field.type))


def _meanings(given: Any, options: tuple[types.Type, ...]) -> Iterator[Any]:
    """What a value may stand for, the likeliest first."""
    if not isinstance(given, Scalar):
        yield os.fspath(given) if isinstance(given, os.PathLike) else given
        return
    text_fits = any(isinstance(option, types.StrType) for option in options)
    if text_fits and given.quoted:
        yield given.text
    word = given.text.strip().lower()
    if word in TRUTHS:
        yield TRUTHS[word]
    if NUMBER.fullmatch(word) or not text_fits:
        for number in (int, float):
            with suppress(ValueError):
                yield number(word)
    yield given.text


def _fitted(value: Any, kind: types.Type) -> Any:
    """The value as a `kind`, or a ValueError."""
    if isinstance(kind, types.LiteralType):
        for choice in kind.values:
            if type(choice) is type(value) and str(choice).lower() == str(value).lower():
                return choice
    elif isinstance(kind, types.IntType | types.FloatType):
        whole = isinstance(kind, types.IntType)
        if type(value) in (int, float) and abs(value) < 1e300 and not (whole and value % 1):
            limits = ((getattr(operator, bound), getattr(kind, bound)) for bound in BOUNDS)
            if all(limit is None or holds(value, limit) for holds, limit in limits):
                return int(value) if whole else float(value)
    elif isinstance(kind, types.StrType):
        if isinstance(value, str) and len(value) >= (kind.min_length or 0):
            return value
    elif (type(kind), type(value)) in ((types.BoolType, bool), (types.NoneType, type(None))):
        return value
    raise ValueError


def _wanted(kind: types.Type) -> str:
    options = [option for option in _options(kind) if not isinstance(option, types.NoneType)]
    if len(options) != 1:
        return " or ".join(map(_wanted, options))
    match only := options[0]:
        case types.LiteralType():
            return f"one of {', '.join(map(str, only.values))}"
        case types.IntType() | types.FloatType():
            limits = {word: getattr(only, bound) for bound, word in BOUNDS.items()}
            span = " and ".join(f"{word} {n}" for word, n in limits.items() if n is not None)
            noun = "a whole number" if isinstance(only, types.IntType) else "a number"
            return f"{noun}, {span}" if span else noun
        case types.BoolType():
            return "true or false"
        case types.StrType():
            return "text that is not empty" if only.min_length else "text"
        case types.StructType() | types.DictType():
            return "indented lines of `key: value`"
    return "a list"


def _mismatch(given: Any, options: tuple[types.Type, ...]) -> str:
    wanted = _wanted(types.UnionType(options))
    if given is None:
        return f"the value is missing. Give {wanted}."
    if isinstance(given, Mapping | list | tuple):
        found = "a section" if isinstance(given, Mapping) else "a list"
        return f"this is {found}. Give {wanted}."
    may_be_secret = any(isinstance(option, (types.StrType, *SECTIONS)) for option in options)
    if may_be_secret or (isinstance(given, Scalar) and given.private):
        return f"this value does not fit. Give {wanted}."
    text = given.text if isinstance(given, Scalar) else given
    return f"{text!r:.60} does not fit. Give {wanted}."
