"""The reference workload: a month of a synthetic shop's clicks.

Visit lengths are heavy-tailed, items are Zipf-distributed, and three clicks in four stay in the visit's category.
"""

import numpy as np
import polars as pl

START_MS = 1_767_225_600_000
MONTH_MS = 30 * 86_400_000
CATEGORY_SIZE = 200


def make_clicks(clicks: int, items: int = 200_000, length: float = 3.3, seed: int = 1) -> pl.DataFrame:
    """Columns user, item and time (epoch milliseconds), in time order. `length` is the median clicks in a visit."""
    rng = np.random.default_rng(seed)

    def zipf(choices: int, draws: int, exponent: float) -> np.ndarray:
        weights = np.cumsum(np.arange(1, choices + 1) ** -exponent)
        return np.searchsorted(weights, rng.random(draws) * weights[-1])

    lengths = np.ceil(rng.lognormal(np.log(length), 1.05, clicks)).clip(max=400).astype(np.int64)
    lengths = lengths[: np.searchsorted(np.cumsum(lengths), clicks) + 1]
    visits = len(lengths)
    visit = np.repeat(np.arange(visits), lengths)[:clicks]

    category = zipf(max(1, items // CATEGORY_SIZE), visits, 0.8)[visit]
    nearby = category * CATEGORY_SIZE + zipf(CATEGORY_SIZE, clicks, 1.0)
    anywhere = rng.permutation(items)[zipf(items, clicks, 1.0)]

    elapsed = np.cumsum(rng.exponential(40_000, clicks).astype(np.int64))
    elapsed -= elapsed[np.cumsum(lengths) - lengths][visit]
    frame = pl.DataFrame(
        {
            "user": rng.integers(0, max(1, visits // 3), visits)[visit],
            "item": np.where(rng.random(clicks) < 0.75, nearby, anywhere),
            "time": START_MS + rng.integers(0, MONTH_MS, visits)[visit] + elapsed,
        }
    )
    return frame.sort("time", maintain_order=True).with_columns(
        user=pl.format("u{}", "user"), item=pl.format("/p/{}", "item")
    )
