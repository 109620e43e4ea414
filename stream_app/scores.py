"""The names of the scores, apart from their compiled formulas (core/scores.py) so that they are quick to import."""

from typing import Literal, get_args

Score = Literal["count", "probability", "share", "support", "lift", "jaccard", "cosine", "phi", "llr"]
SCORES: tuple[Score, ...] = get_args(Score)

# These differ between (x, y) and (y, x).
DIRECTED: tuple[Score, ...] = ("probability", "share")
