"""Related items for a basket, fit to show to a shopper."""

import math
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta

from stream_app.core import scores
from stream_app.core.dictionary import Dictionary
from stream_app.core.ids import spelled
from stream_app.core.jit import Array
from stream_app.core.ranking import FIRST_SCORE, ITEM, OTHER
from stream_app.core.recommend import (
    AGAINST,
    DECAY,
    LEAST_SESSIONS,
    NO_ITEM,
    VOTERS,
    Ballots,
    Prompts,
    blend,
    depth_for,
    votes_of,
)
from stream_app.core.texts import Texts
from stream_app.engine.query import Category, Item, Query, Reply, labelled
from stream_app.engine.shards import CountQuestion, Shards
from stream_app.tables.counts import CountTable
from stream_app.tables.ranked import Ranker

MAX_BASKET = 1000
MAX_EXCLUDED = 10_000
MAX_RECOMMENDED = 1000

_COUNT, _PROBABILITY, _LIFT, _LLR = (
    FIRST_SCORE + score for score in (scores.COUNT, scores.PROBABILITY, scores.LIFT, scores.LLR)
)
_NO_ITEMS = np.empty(0, np.int32)


class Shelf:
    """The items of one partition that may be shown, ranked as `recommend` needs them. `evaluate` uses it too."""

    def __init__(self, table: CountTable, category: str | None = None, excluded: Texts | None = None) -> None:
        self._table, self._banned = table, table.held < LEAST_SESSIONS
        if len(banned := table.banned(category)):
            self._banned |= banned
        if excluded:
            self._banned |= table.mask_of(excluded)

    def neighbours(self, words: Array, depth: int) -> tuple[Array, Array, Array, Array]:
        """The item, other item, count and vote of the `depth` pairs with the highest llr in each row, in row order."""
        ranked = self._by_llr(words, depth)
        # A row that runs out of pairs above chance must list all those below it, to keep them out of the fill.
        last = ranked[depth - 1 :]
        cut_short = last[(last[:, ITEM] == ranked[: len(last), ITEM]) & (last[:, _LIFT] < 1), ITEM]
        if len(cut_short):
            whole = self._by_llr(self._table.rows.find(cut_short.astype(np.int32)), len(self._banned))
            ranked = np.concatenate([ranked[~np.isin(ranked[:, ITEM], cut_short)], whole])
            ranked = ranked[np.argsort(ranked[:, ITEM], kind="stable")]
        items, others, together = (ranked[:, column].astype(np.int32) for column in (ITEM, OTHER, _COUNT))
        return items, others, together, votes_of(ranked[:, _PROBABILITY], ranked[:, _LIFT], ranked[:, _LLR])

    def popular(self, k: int) -> Array:
        return Ranker(self._table, "count", k, banned=self._banned).best_sellers()

    def _by_llr(self, words: Array, k: int) -> Array:
        return Ranker(self._table, "llr", k, banned=self._banned).rank(words)


class _Ballot(msgspec.Struct, frozen=True, array_like=True):
    sessions: int  # n(x) of the voter
    others: Texts
    counts: np.ndarray
    votes: np.ndarray


class _Vote(CountQuestion[list[_Ballot]], frozen=True):
    voters: list[str]
    depth: int
    category: str | None
    excluded: Texts

    def answer(self, view: CountTable) -> list[_Ballot]:
        shelf, ballots = Shelf(view, self.category, self.excluded), []
        for item in map(view.id_of, self.voters):
            _, others, together, votes = shelf.neighbours(view.rows.row(item), self.depth)
            ballots.append(_Ballot(view.sessions_with(item), view.items.take(others), together, votes))
        return ballots


class _BestSellers(CountQuestion[tuple[Texts, list[int]]], frozen=True):
    k: int
    category: str | None
    excluded: Texts

    def answer(self, view: CountTable) -> tuple[Texts, list[int]]:
        items = Shelf(view, self.category, self.excluded).popular(self.k)
        return view.items.take(items), view.held[items].tolist()


class Recommend(Query, frozen=True):
    """Related items for one item or a basket, filled up with popular ones."""

    item: Annotated[list[Item], Meta(min_length=1, max_length=MAX_BASKET, description="The basket, oldest item first")]
    k: Annotated[int, Meta(ge=1, le=MAX_RECOMMENDED, description="How many results")] = 10
    exclude: Annotated[tuple[Item, ...], Meta(max_length=MAX_EXCLUDED, description="Items not to return")] = ()
    category: Category | None = None

    def run(self, shards: Shards) -> Reply:
        newest_first = list(dict.fromkeys(map(spelled, reversed(self.item))))
        basket, excluded = newest_first[::-1], Texts.of(map(spelled, self.exclude))
        voters = basket[-VOTERS:]
        cast = self._ballots(shards, voters, depth_for(self.k, len(basket)), excluded)

        # The basket's items get the first ids, so the ballots lie in order of id.
        names = Dictionary.of(Texts.of(basket))
        others = names.intern(Texts.concat([ballot.others for ballot in cast]))
        ballots = Ballots(
            np.cumsum([0] * (1 + len(basket) - len(voters)) + [len(ballot.counts) for ballot in cast]),
            others,
            np.concatenate([ballot.counts for ballot in cast]),
            np.concatenate([ballot.votes for ballot in cast]),
        )
        prompt = Prompts(np.arange(len(basket), dtype=np.int32), np.array([0]), np.array([len(basket)]))
        (chosen,), (blended,) = blend(ballots, prompt, _NO_ITEMS, names.texts, self.k)
        held: dict[str, int] = {}
        if chosen[-1] == NO_ITEM:
            asked = _BestSellers(self.k + len(names), self.category, excluded)
            popular, sessions = shards.ask(shards.owner(basket[-1]), asked)
            held, popular_ids = dict(zip(popular.tolist(), sessions, strict=True)), names.intern(popular)
            (chosen,), (blended,) = blend(ballots, prompt, popular_ids, names.texts, self.k)

        chosen = chosen[chosen != NO_ITEM]
        reasons, results = _reasons(basket, cast, ballots, chosen), []
        for item, name, score in zip(chosen.tolist(), names.texts.pick(chosen), blended.tolist(), strict=False):
            if math.isnan(score):
                results.append({"item": name, "score": 0.0, "source": "popular", "because": [], "sessions": held[name]})
            else:
                results.append({"item": name, "score": score, "source": "cooccurrence", "because": reasons[item]})
        return labelled({"items": basket, "results": results}, [*basket, *names.texts.pick(chosen)], shards)

    def _ballots(self, shards: Shards, voters: list[str], depth: int, excluded: Texts) -> list[_Ballot]:
        by_owner: dict[int, list[str]] = {}
        for voter in voters:
            by_owner.setdefault(shards.owner(voter), []).append(voter)
        cast: dict[str, _Ballot] = {}
        for owner, items in by_owner.items():
            cast |= zip(items, shards.ask(owner, _Vote(items, depth, self.category, excluded)), strict=True)
        return [cast[voter] for voter in voters]


def _reasons(basket: list[str], cast: list[_Ballot], ballots: Ballots, chosen: Array) -> dict[int, list[Reply]]:
    """For each chosen item, the basket items that voted for it, strongest first."""
    entries = np.flatnonzero(np.isin(ballots.others, chosen, kind="table") & (ballots.votes != AGAINST))
    ages = len(basket) - np.searchsorted(ballots.offsets, entries, side="right")
    parts = ballots.votes[entries] * DECAY**ages
    order = np.lexsort((ages, -parts))
    columns = ballots.others[entries], ages, ballots.counts[entries], parts
    reasons: dict[int, list[Reply]] = {}
    for other, age, count, part in zip(*(column[order].tolist() for column in columns), strict=True):
        reason = {"item": basket[-1 - age], "count": count, "sessions": cast[-1 - age].sessions, "score": part}
        reasons.setdefault(other, []).append(reason)
    return reasons
