"""What the shop says about its items: labels, categories, and which are hidden. None of it changes a count."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from stream_app.codec import pack, unpack
from stream_app.core.dictionary import Dictionary
from stream_app.core.jit import Array
from stream_app.core.messages import Describe, Hide
from stream_app.core.texts import Texts

_NO_TEXTS = Texts.of([])


@dataclass(frozen=True)
class Catalog:
    """Held as it is stored, and unpacked on first use."""

    packed_hidden: bytes = pack(_NO_TEXTS)
    packed_entries: bytes = pack(Describe(_NO_TEXTS, _NO_TEXTS, _NO_TEXTS))

    @classmethod
    def load(cls, notes: Mapping[str, bytes]) -> Self:
        return cls(notes["hidden"], notes["catalog"]) if "hidden" in notes else cls()

    @property
    def notes(self) -> dict[str, bytes]:
        return {"hidden": self.packed_hidden, "catalog": self.packed_entries}

    @cached_property
    def hidden(self) -> Texts:
        return unpack(self.packed_hidden, Texts)

    @cached_property
    def entries(self) -> Describe:
        return unpack(self.packed_entries, Describe)

    @cached_property
    def _places(self) -> Dictionary:
        return Dictionary.of(self.entries.items)

    @cached_property
    def _categories(self) -> tuple[Dictionary, Array]:
        names = Dictionary()
        return names, names.intern(self.entries.categories)

    def labels(self, items: Iterable[str]) -> dict[str, str]:
        """Of those items that have one."""
        if not len(self.entries.items):
            return {}
        places = ((item, self._places.id_of(item)) for item in items)
        return {item: label for item, place in places if place >= 0 and (label := self.entries.labels[place])}

    def in_category(self, category: str) -> Texts:
        names, of_entry = self._categories
        return self.entries.items.take(np.flatnonzero(of_entry == names.id_of(category)))

    def apply(self, command: Hide | Describe) -> Self:
        if isinstance(command, Hide):
            return replace(self, packed_hidden=pack(self._hidden_after(command)))
        return replace(self, packed_entries=pack(_merged([command] if command.replace else [self.entries, command])))

    def _hidden_after(self, command: Hide) -> Texts:
        if command.mode == "remove":
            return self.hidden.take(np.flatnonzero(Dictionary.of(command.items).find(self.hidden) < 0))
        return Dictionary.of(
            Texts.concat([self.hidden, command.items]) if command.mode == "add" else command.items
        ).texts


def _merged(parts: list[Describe]) -> Describe:
    items = Dictionary()
    ids = items.intern(Texts.concat([part.items for part in parts]))

    def latest(texts: Texts) -> Texts:
        chosen = np.empty(len(items), np.int64)
        chosen[ids] = np.arange(len(ids))
        given = np.flatnonzero(np.diff(texts.offsets))
        chosen[ids[given]] = given  # Where an id repeats, NumPy keeps the last.
        return texts.take(chosen)

    labels, categories = [part.labels for part in parts], [part.categories for part in parts]
    return Describe(items.texts, latest(Texts.concat(labels)), latest(Texts.concat(categories)))
