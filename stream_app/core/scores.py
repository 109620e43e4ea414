"""The nine scores.

Each rises with the pair's count, and none rises with the other item's popularity. Ranking relies on both.
"""

import math
from typing import NamedTuple

from stream_app.core.jit import inline

# The order of `stream_app.scores.SCORES`.
COUNT, PROBABILITY, SHARE, SUPPORT, LIFT, JACCARD, COSINE, PHI, LLR = range(9)


class Pair(NamedTuple):
    """What is known of items x and y. As floats, products of these cannot overflow."""

    both: float  # c(x,y)
    x: float  # n(x)
    y: float  # n(y)
    sessions: float  # N
    row_total: float  # the sum of c(x,z) over every z


@inline
def _surplus(pair: Pair) -> float:
    """N times how far the count is above chance."""
    return pair.sessions * pair.both - pair.x * pair.y


@inline
def _phi(pair: Pair) -> float:
    surplus, spread = _surplus(pair), (pair.x * (pair.sessions - pair.x)) * (pair.y * (pair.sessions - pair.y))
    return math.copysign(math.sqrt(surplus * surplus / spread), surplus)


@inline
def _cell(observed: float, surplus: float, margins: float) -> float:
    """observed · ln(observed / expected). log1p keeps its digits when the two are close."""
    return observed * math.log1p(surplus / margins) if observed > 0 else 0.0


@inline
def llr(pair: Pair) -> float:
    """Dunning's G², negative when the count is below chance."""
    surplus, not_x, not_y = _surplus(pair), pair.sessions - pair.x, pair.sessions - pair.y
    agreeing = _cell(pair.both, surplus, pair.x * pair.y) + _cell(not_x - pair.y + pair.both, surplus, not_x * not_y)
    differing = _cell(pair.x - pair.both, -surplus, pair.x * not_y) + _cell(
        pair.y - pair.both, -surplus, not_x * pair.y
    )
    return math.copysign(2 * (agreeing + differing), surplus) if not_x > 0 and not_y > 0 else 0.0


@inline
def score(which: int, pair: Pair) -> float:
    """NaN where it is undefined. Ratios take one division, so that equal ratios tie exactly."""
    if which == COUNT:
        return pair.both
    if which == PROBABILITY:
        return pair.both / pair.x
    if which == SHARE:
        return pair.both / pair.row_total
    if which == SUPPORT:
        return pair.both / pair.sessions
    if which == LIFT:
        return pair.sessions * pair.both / (pair.x * pair.y)
    if which == JACCARD:
        return pair.both / (pair.x + pair.y - pair.both)
    if which == COSINE:
        return math.sqrt(pair.both * pair.both / (pair.x * pair.y))
    return _phi(pair) if which == PHI else llr(pair)
