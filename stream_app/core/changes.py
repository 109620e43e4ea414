"""What the session table tells the count table."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from stream_app.core.dictionary import renumber
from stream_app.core.jit import Array
from stream_app.core.texts import Texts


class RawChanges(NamedTuple):
    """`Changes` whose members are still the session table's own item ids."""

    members: Array
    sizes: Array
    counted: Array
    signs: Array


class Changes(msgspec.Struct, frozen=True, array_like=True, tag=True):
    """Signed changes to sessions, which stand for pair increments without listing them.

    Change `n` owns the next `sizes[n]` members, of which the first `counted[n]` were in the session already.
    It adds `signs[n]` to every pair of its members that includes a new one, to n(x) of each new one,
    and to N if all are new. So a session is taken back with sign -1 and nothing counted.
    """

    items: Texts
    members: np.ndarray  # int32, like the three below
    sizes: np.ndarray
    counted: np.ndarray
    signs: np.ndarray
    erasing: bool = False  # a user was forgotten, so the names of items that are left in no session must go too

    @classmethod
    def named(cls, parts: Sequence[RawChanges], items: Texts, erasing: bool = False) -> "Changes":
        columns = list(zip(*parts, strict=True)) or [(np.empty(0, np.int32),)] * 4
        members, sizes, counted, signs = (np.concatenate(column, dtype=np.int32) for column in columns)
        members, used = renumber(members, len(items))
        return cls(items.take(used), members, sizes, counted, signs, erasing)

    @property
    def sessions(self) -> int:
        """The change to N."""
        return int(self.signs[self.counted == 0].sum())

    @property
    def cooccurrences(self) -> int:
        """The change to the sum of all counts."""
        sizes, counted = self.sizes.astype(np.int64), self.counted.astype(np.int64)
        return int((self.signs * (sizes * (sizes - 1) - counted * (counted - 1))).sum()) // 2
