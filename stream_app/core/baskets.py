"""Counted sessions as plain sets of item ids, for mining and recounting."""

import msgspec
import numpy as np

from stream_app.core.texts import Texts


class Baskets(msgspec.Struct, frozen=True, array_like=True):
    """Session `n` holds `members[offsets[n]:offsets[n + 1]]`: distinct ids into `items`, in no order."""

    items: Texts
    offsets: np.ndarray  # int64
    members: np.ndarray  # int32

    def __len__(self) -> int:
        return len(self.offsets) - 1
