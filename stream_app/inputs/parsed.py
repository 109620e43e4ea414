"""What reading one batch of input gives."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_app.core.clicks import Clicks
from stream_app.inputs.records import Column
from stream_app.inputs.tally import Tally


class Parsed(NamedTuple):
    clicks: Clicks
    tally: Tally
    labels: dict[str, str]  # item -> title, where the format has titles
    progress: int  # the bytes of input that this batch used up, out of `Logs.size`

    @classmethod
    def concat(cls, parts: Sequence["Parsed"]) -> "Parsed":
        batches, tally = [part.clicks for part in parts] or [Clicks.of([])], Tally()
        for part in parts:
            tally.add(part.tally)
        users = Column.concat([Column(batch.users, batch.user) for batch in batches])
        items = Column.concat([Column(batch.items, batch.item) for batch in batches])
        times = np.concatenate([batch.time for batch in batches])
        labels = {item: label for part in parts for item, label in part.labels.items()}
        clicks = Clicks(users.texts, items.texts, users.row_ids, items.row_ids, times)
        return cls(clicks, tally, labels, sum(part.progress for part in parts))
