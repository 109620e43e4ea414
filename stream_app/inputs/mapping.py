"""Which fields hold the user, the item and the time."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Self

from stream_app.errors import CooccurError
from stream_app.inputs.options import NO_TIME, RECORD_TIME, ReadOptions

ROLES = ("user", "item", "time")
_MOST_SHOWN = 40


def _with_ids(names: str) -> set[str]:
    return {name + ending for name in names.split() for ending in ("", "id")}


# Without case, spaces or punctuation.
SPELLINGS = {
    "user": _with_ids("user visitor customer client member session account shopper")
    | {"uid", "username", "anonymousid", "distinctid", "userpseudoid", "usersession", "cookieid", "deviceid"},
    "item": _with_ids("item product sku article movie page track content listing")
    | {"iid", "url", "uri", "path", "pageurl", "pagepath", "asin", "stockcode", "productcode", "itemcode"},
    "time": {"time", "timestamp", "ts", "datetime", "date", "createdat", "occurredat", "timestampms", "unixtime"}
    | {prefix + name for prefix in ("event", "click") for name in ("time", "timestamp", "ts", "datetime", "date")}
    | {"invoicedate", "invoicetime", "orderdate", "ordertime", "timeofday"},
}


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def candidates(role: str, fields: Iterable[str]) -> list[str]:
    return [name for name in fields if plain(name) in SPELLINGS[role]]


def is_own_name(name: str) -> bool:
    """Such a field is taken before those with other spellings."""
    return name.strip().casefold() in ROLES


def show_fields(fields: Sequence[str]) -> str:
    shown = [name if name.isprintable() and 0 < len(name) <= 60 else repr(name[:60]) for name in fields[:_MOST_SHOWN]]
    return ", ".join(shown) + (", ..." if len(fields) > _MOST_SHOWN else "") if shown else "none"


class Choice(NamedTuple):
    """The first of the fallbacks that has a value. A fallback is one field, or several joined by spaces."""

    fallbacks: tuple[tuple[str, ...], ...]
    guessed: bool = False  # then their order means nothing, and each record's values decide

    @classmethod
    def parse(cls, text: str, resolve: Callable[[str], str] = str) -> Self:
        return cls(tuple(tuple(resolve(name.strip()) for name in joined.split("+")) for joined in text.split(",")))

    @classmethod
    def one(cls, name: str) -> Self:
        return cls(((name,),))

    @property
    def fields(self) -> list[str]:
        return [name for joined in self.fallbacks for name in joined]

    def __str__(self) -> str:
        return (" and " if self.guessed else ",").join("+".join(joined) for joined in self.fallbacks)


class Condition(NamedTuple):
    field: str
    values: tuple[str, ...]
    negated: bool

    @classmethod
    def parse(cls, text: str) -> Self:
        # An = inside brackets belongs to the path.
        match = re.fullmatch(r"((?:\[[^\]]*\]|[^=\[])+?)(!=|==?)(.*)", text, re.DOTALL)
        if not match:
            raise CooccurError(f"--where takes FIELD=VALUE, FIELD!=VALUE or FIELD=A,B; got {text!r}")
        values = tuple(value.replace("\\,", ",") for value in re.split(r"(?<!\\),", match[3]))
        return cls(match[1].strip(), values, match[2] == "!=")


class Mapping(NamedTuple):
    user: Choice
    item: Choice
    time: Choice | None
    where: tuple[Condition, ...]

    @property
    def fields(self) -> list[str]:
        timed = self.time.fields if self.time else []
        return list(dict.fromkeys([*self.user.fields, *self.item.fields, *timed, *(test.field for test in self.where)]))

    def __str__(self) -> str:
        return f"user = {self.user}, item = {self.item}, " + (f"time = {self.time}" if self.time else "no time")


def find_field(name: str, fields: Sequence[str]) -> str | None:
    """By name, whatever its case and spaces, or else by 1-based number."""
    if name in fields:
        return name
    alike = [field for field in fields if plain(field) == plain(name) != "" and field.count("[") >= name.count("[")]
    if len(alike) == 1:
        return alike[0]
    return fields[int(name) - 1] if name.isdecimal() and 1 <= int(name) <= len(fields) else None


def choose_fields(
    fields: Sequence[str],
    options: ReadOptions,
    needs_time: bool,
    defaults: dict[str, str] | None = None,
    find: Callable[[str], str | None] | None = None,
) -> Mapping:
    """For input whose fields are known before it is read. `find` replaces `find_field`."""
    found = f"Fields found: {show_fields(fields)}"
    lookup = find or (lambda name: find_field(name, fields))

    def resolve(flag: str, name: str) -> str:
        if (field := lookup(name)) is None:
            raise CooccurError(f"there is no field {name!r} for --{flag}. {found}")
        if fields.count(field) > 1:
            raise CooccurError(f"several fields are called {field!r}; rename one. {found}")
        return field

    def choose(role: str) -> Choice | None:
        if role == "time" and options.time == NO_TIME:
            return None
        if named := getattr(options, role) or (defaults or {}).get(role):
            if named == RECORD_TIME:
                raise CooccurError(f"--time {RECORD_TIME} is Kafka's timestamp, which only a topic has. {found}")
            if named in fields:
                return Choice.one(resolve(role, named))
            return Choice.parse(named, lambda name: resolve(role, name))
        possible = candidates(role, fields)
        if role == "time" and len(possible) > 1:
            return Choice(tuple((resolve(role, name),) for name in possible), guessed=True)
        possible = list(filter(is_own_name, possible)) or possible
        if len(possible) == 1:
            return Choice.one(possible[0])
        if role == "time" and not needs_time:
            return None
        if possible:
            raise CooccurError(f"several fields could be the {role}: {show_fields(possible)}. Choose with --{role}")
        instead = ", or count without times with --session-gap none" if role == "time" else ""
        raise CooccurError(f"no field looks like the {role}. Name it with --{role}{instead}. {found}")

    user, item, time = map(choose, ROLES)
    assert user is not None and item is not None
    if user == item:
        raise CooccurError(f"{user} cannot be both the user and the item. Name both --user and --item. {found}")
    where = map(Condition.parse, options.where)
    return Mapping(user, item, time, tuple(test._replace(field=resolve("where", test.field)) for test in where))
