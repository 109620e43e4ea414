"""Forgotten users, known only by keyed hashes of their ids."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

import numpy as np

from stream_app.codec import pack
from stream_app.core.jit import Array
from stream_app.core.texts import Texts

_ROW_KEY_BYTES = 4


def seed_of(key: bytes) -> int:
    """What a model's hashes of user ids are seeded with."""
    return int.from_bytes(blake2b(key=key, digest_size=7, person=b"rows").digest())


def digests_of(users: Texts, key: bytes) -> list[bytes]:
    """Each user's row key, which rules out nearly everyone else at array speed, then a hash that settles it."""
    return [
        row_key.to_bytes(_ROW_KEY_BYTES) + blake2b(user.encode(), key=key, digest_size=16).digest()
        for row_key, user in zip(users.hashes(seed_of(key)).tolist(), users.tolist(), strict=True)
    ]


def row_keys_of(digests: Iterable[bytes]) -> Array:
    return np.unique(np.array([int.from_bytes(digest[:_ROW_KEY_BYTES]) for digest in digests], np.int32))


@dataclass(frozen=True)
class Forgotten:
    key: bytes
    digests: frozenset[bytes] = frozenset()

    @cached_property
    def packed(self) -> bytes:
        return pack(sorted(self.digests))

    @cached_property
    def _row_keys(self) -> Array:
        return row_keys_of(self.digests)

    def among(self, users: Texts) -> Array:
        """A mask of the users who are forgotten."""
        if not self.digests:
            return np.zeros(len(users), np.bool_)
        row_keys = users.hashes(seed_of(self.key))
        found = self._row_keys.take(np.searchsorted(self._row_keys, row_keys), mode="clip") == row_keys
        suspects = np.flatnonzero(found)
        found[suspects] = [digest in self.digests for digest in digests_of(users.take(suspects), self.key)]
        return np.asarray(found)
