"""Results as a list of blocks, shown as plain text or as one self-contained page."""

import base64
import io
import textwrap
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

import msgspec

from streamfilter.base.words import printable

WIDTH = 100
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 64rem; margin: 2rem auto;
  padding: 0 1rem }
h2 { border-top: 1px solid #d5dae1; margin-top: 2rem; padding-top: 1rem }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { border-bottom: 1px solid #e6e9ed; padding: .2rem .7rem; text-align: left }
.number { font-variant-numeric: tabular-nums; text-align: right; white-space: nowrap }
img { max-width: 100% }
"""


class Heading(NamedTuple):
    text: str
    level: int = 2


class Table(NamedTuple):
    """`align` has "<" for each column of words and ">" for each of numbers."""

    header: Sequence[str]
    align: str
    rows: Sequence[Sequence[str]]


class Picture(NamedTuple):
    """It is drawn only for a page."""

    caption: str
    draw: Callable[[], Any]


Block = str | Heading | Table | Picture
Figures = dict[str, Any]  # the figures behind the words, as `--json` prints them


def as_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_text, blocks)))


def as_json_text(findings: Figures) -> str:
    """NaN becomes null."""
    return msgspec.json.format(msgspec.json.encode(findings)).decode()


def as_page(title: str, blocks: Iterable[Block]) -> str:
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{STYLE}</style>'
    return "\n".join([f'<!doctype html><html lang="en">{head}', *map(_html, blocks), "</html>"])


def _text(block: Block) -> str:
    match block:
        case Heading(text, level):
            text = printable(text)
            return f"{text}\n{'=-'[level - 1] * len(text)}" if level < 3 else text
        case Table(header, align, rows):
            lines = [list(map(printable, row)) for row in (header, *rows)]
            widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
            layout = "  ".join(f"{{:{a}{width}}}" for a, width in zip(align, widths, strict=True))
            return "\n".join(f"  {layout.format(*row)}".rstrip() for row in lines)
        case Picture():
            return ""
    return textwrap.fill(printable(block), WIDTH, break_long_words=False, break_on_hyphens=False)


def _html(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"<h{level}>{escape(text)}</h{level}>"
        case Table(header, align, rows):
            lines = [_row("th", header, align), *(_row("td", row, align) for row in rows)]
            return f"<table>{''.join(lines)}</table>"
        case Picture(caption, draw):
            draw().savefig(png := io.BytesIO(), format="png")
            source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
            return f'<p><img alt="{escape(caption)}" src="{source}"><br>{escape(caption)}</p>'
    return f"<p>{escape(block)}</p>"


def _row(tag: str, cells: Sequence[str], align: str) -> str:
    opening = {"<": f"<{tag}>", ">": f'<{tag} class="number">'}
    parts = (f"{opening[a]}{escape(cell)}</{tag}>" for a, cell in zip(align, cells, strict=True))
    return f"<tr>{''.join(parts)}</tr>"
