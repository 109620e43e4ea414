"""A table's item ids. They are its own: items pass between tables as text."""

from dataclasses import dataclass, replace
from typing import Self

from stream_app.core import rows
from stream_app.core.dictionary import Dictionary
from stream_app.core.texts import Texts
from stream_app.store.runs import Run, Table, WriteRun


@dataclass(frozen=True)
class Names:
    known: Dictionary  # as of this version of the table
    growing: Dictionary  # shared with later versions; only a fold touches it
    stored: Table

    @classmethod
    def load(cls, runs: tuple[Run, ...] = ()) -> Self:
        stored, dictionary = Table(runs, rows.newest), Dictionary()
        for run in runs:
            for words in run.slices():
                dictionary.intern(Texts(*rows.texts_of(words)))
        return cls(dictionary.frozen(), dictionary, stored)

    def grown(self, write: WriteRun) -> Self:
        """With what has been added to `growing`."""
        if len(self.growing) == len(self.known):
            return self
        texts, first = self.growing.texts, len(self.known)
        added = rows.text_rows(first, texts.offsets[first:], texts.data)
        return replace(self, known=self.growing.frozen(), stored=self.stored.append(write, [added]))
