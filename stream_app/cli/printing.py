"""Replies as text for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click
import msgspec

# Control characters in users' text would drive the terminal.
_ESCAPES = {code: repr(chr(code))[1:-1] for code in (*range(0x20), *range(0x7F, 0xA0))}


def print_json(reply: Mapping[str, Any]) -> None:
    click.echo(msgspec.json.encode(reply))


def plain(text: str) -> str:
    return text.translate(_ESCAPES)


def named(item: str, reply: Mapping[str, Any]) -> str:
    """An item, with its label if the reply has one."""
    label = reply.get("labels", {}).get(item)
    return f"{item} ({label})" if label else item


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if 0 < abs(value) < 0.001 else f"{value:,.{4 if abs(value) < 1 else 2}f}"
    if isinstance(value, int):
        return f"{value:,}"
    return "-" if value is None else plain(str(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text to the left, numbers to the right."""
    values = list(rows)
    lines = [list(header), *([cell(value) for value in row] for row in values)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    pads = [str.ljust if values and isinstance(values[0][column], str) else str.rjust for column in range(len(header))]
    padded = ([pad(text, width) for text, width, pad in zip(line, widths, pads, strict=True)] for line in lines)
    click.echo("\n".join("  ".join(line).rstrip() for line in padded))
