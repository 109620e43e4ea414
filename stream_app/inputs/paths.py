"""Dotted paths into JSON values: `a.b`, `events[].id`, `items[0].id` and `params[key=page].value`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from stream_app.core.jit import Array
from stream_app.errors import CooccurError

EACH = "[]"
_STEP = re.compile(r"\[[^\[\]]*\]|[^.\[\]]+")
_PATH = re.compile(r"[^.\[\]]+(\.[^.\[\]]+|\[(\d{0,9}|[^=\[\]]+=[^\[\]]*)\])*")
_DEEPEST_LISTED = 6

Steps = tuple[str, ...]


@lru_cache(maxsize=1024)
def steps_of(path: str) -> Steps:
    """What is not a well-formed path is one key."""
    return tuple(_STEP.findall(path)) if _PATH.fullmatch(path) else (path,)


def list_of(paths: list[str]) -> Steps:
    """The innermost list that the paths walk through. Each of its members is one click."""
    lists = {_through_last_list(steps_of(path)) for path in paths}
    innermost = max(lists, key=len, default=())
    if any(innermost[: len(steps)] != steps for steps in lists):
        listed = ", ".join(path for path in paths if EACH in path)
        raise CooccurError(f"these fields are in different lists, so their values cannot be paired: {listed}")
    return innermost


def _through_last_list(steps: Steps) -> Steps:
    return steps[: len(steps) - steps[::-1].index(EACH)] if EACH in steps else ()


class Walked(NamedTuple):
    values: list[Any]
    sizes: list[Array]  # for each list on the way, how many rows each of the rows before it became


def walk(values: list[Any], steps: Steps) -> Walked:
    """Follow the steps from every value. A missing or empty list still gives one row, of None."""
    sizes = []
    for step in steps:
        if step == EACH:
            lists = [value if type(value) is list and value else [None] for value in values]
            sizes.append(np.fromiter(map(len, lists), np.int64, len(lists)))
            values = list(chain.from_iterable(lists))
        elif step[0] != "[":
            values = [value.get(step) if type(value) is dict else None for value in values]
        elif "=" in step:
            key, wanted = step[1:-1].split("=", 1)
            values = [_first_with(value, key, wanted) if type(value) is list else None for value in values]
        else:
            index = int(step[1:-1])
            values = [value[index] if type(value) is list and index < len(value) else None for value in values]
    return Walked(values, sizes)


def _first_with(members: list[Any], key: str, wanted: str) -> Any:
    return next((member for member in members if type(member) is dict and member.get(key) == wanted), None)


def leaf_paths(value: Any, path: str = "", depth: int = 0) -> Iterator[str]:
    """The paths to a record's plain values, to show to the user."""
    if isinstance(value, dict) and depth < _DEEPEST_LISTED:
        for key, member in value.items():
            yield from leaf_paths(member, f"{path}.{key}" if path else key, depth + 1)
    elif isinstance(value, list) and path and depth < _DEEPEST_LISTED:
        for member in value[:20]:
            yield from leaf_paths(member, path + EACH, depth + 1)
    elif path:
        yield path
