import math
from collections import Counter

import numpy as np
import pytest

from stream_app.core import recommend
from stream_app.core.recommend import NO_ITEM, Prompts
from stream_app.core.texts import Texts
from stream_app.engine.evaluate import Trial
from stream_app.errors import CooccurError
from tests.mining.partitioned import dealt, random_sessions


def g_squared(both, x, y, total):
    cells = (
        (both, x, y),
        (x - both, x, total - y),
        (y - both, total - x, y),
        (total - x - y + both, total - x, total - y),
    )
    return max(0, 2 * sum(seen * math.log(seen * total / (row * column)) for seen, row, column in cells if seen))


def naive(sessions, basket, k, banned=()):
    held = Counter(item for session in sessions for item in session)
    allowed = [item for item in held if held[item] > 1 and item not in basket and item not in banned]
    scores, together, shunned = Counter(), Counter(), set()
    for age, voter in enumerate(basket[::-1][:12]):
        for item in allowed:
            both = sum(voter in session and item in session for session in sessions)
            if both and both * len(sessions) < held[voter] * held[item]:
                shunned.add(item)
            elif both:
                llr = g_squared(both, held[voter], held[item], len(sessions))
                scores[item] += 0.5**age * both / held[voter] * llr**0.25
                together[item] += both
    related = sorted(scores, key=lambda item: (-round(scores[item], 9), -together[item], item))
    popular = sorted(set(allowed) - shunned - set(related), key=lambda item: (-held[item], item))
    return [
        (item, pytest.approx(scores[item]), "cooccurrence" if item in related else "popular")
        for item in (related + popular)[:k]
    ]


def listed(model, basket, **asked):
    return [(row["item"], row["score"], row["source"]) for row in model.results("recommend", item=basket, **asked)]


@pytest.mark.parametrize("spread", [[1], [3, 2, 1, 0]])
@pytest.mark.parametrize("seed", range(3))
def test_recommend_equals_its_formula(model_of, seed, spread):
    sessions = random_sessions(seed, sessions=150, items=60)
    model = model_of(*dealt(sessions, spread))
    baskets = [*random_sessions(seed, sessions=15, items=60, longest=30), ["unknown"], [sessions[0][0], "unknown"]]
    for basket in baskets:
        for k in 1, 5, 100:
            assert listed(model, basket, k=k) == naive(sessions, basket, k)


def test_each_result_says_what_led_to_it(model_of):
    model = model_of([["tea", "cup"]] * 3 + [["pot", "cup"]] * 2 + [["pot"]] * 2 + [["sock"]] * 9)
    cup, sock = model.results("recommend", item=["pot", " tea", "pot "])
    assert [(why["item"], why["count"], why["sessions"]) for why in cup["because"]] == [("tea", 3, 3), ("pot", 2, 4)]
    assert sum(why["score"] for why in cup["because"]) == pytest.approx(cup["score"])
    assert sock == {"item": "sock", "score": 0, "source": "popular", "because": [], "sessions": 9}
    assert [cup, sock] == model.results("recommend", item=["tea", "pot"])


@pytest.mark.parametrize("spread", [[1], [1, 1, 1]])
def test_filters_apply_before_the_cut_and_to_the_fill(model_of, spread):
    sessions = random_sessions(4, sessions=150, items=40, longest=4)
    model, basket = model_of(*dealt(sessions, spread)), sessions[3]
    everything = [item for item, _, _ in naive(sessions, basket, 100)]
    hidden, excluded, toys = everything[::3], everything[1::6], everything[::2]
    model.query("hide", items=hidden)
    model.query("catalog", entries=[{"item": item, "label": "toy", "category": "toys"} for item in toys])
    for k in 3, 100:
        assert listed(model, basket, k=k, exclude=excluded) == naive(sessions, basket, k, hidden + excluded)
        assert listed(model, basket, k=k, category="toys") == naive(sessions, basket, k, hidden + everything[1::2])
    assert listed(model, basket, category="no such") == []
    assert "toy" in model.query("recommend", item=basket, category="toys")["labels"].values()


def test_pairs_below_chance_stay_out_of_the_fill_however_many_there_are(model_of, monkeypatch):
    monkeypatch.setattr(recommend, "LEAST_DEPTH", 1)
    rivals = [f"rival {number}" for number in range(9)]
    sessions = [["x", *rivals], *[["x"]] * 9, *[rivals] * 20, *[["other"]] * 2, ["x", "private"]]
    assert listed(model_of(sessions), ["x"], k=2) == [("other", 0, "popular")]


def test_an_empty_model_recommends_nothing(model_of):
    assert listed(model_of([]), ["a"]) == []


@pytest.mark.parametrize("asked", [{"item": []}, {"item": ["a"] * 1001}, {"item": ["a"], "k": 1001}, {"item": [""]}])
def test_limits(model_of, asked):
    with pytest.raises(CooccurError, match=list(asked)[-1]):
        model_of([["a"]]).query("recommend", **asked)


@pytest.mark.parametrize("depth", [500, 45])
def test_evaluate_ranks_as_the_views_do(model_of, monkeypatch, depth):
    monkeypatch.setattr(recommend, "LEAST_DEPTH", depth)
    model = model_of(random_sessions(2, sessions=900, items=120, longest=12))
    baskets = [*random_sessions(2, sessions=30, items=120, longest=30), ["unknown", "not known either"]]
    items, ends = Texts.of(item for basket in baskets for item in basket), np.cumsum([*map(len, baskets)])
    prompts = Prompts(np.arange(len(items), dtype=np.int32), ends - [*map(len, baskets)], ends)
    table = model.counts[0]
    for method, lists in Trial(table, items, prompts, 10).methods():
        for basket, row in zip(baskets, lists, strict=True):
            if method == "recommend":
                served = model.results("recommend", item=basket)
            elif method == "best sellers":
                served = model.results("items", k=100)
            else:
                served = model.results("top", item=basket[-1], by=method, k=100)
            expected = [result["item"] for result in served if result["item"] not in basket][:10]
            assert table.items.pick(row[row != NO_ITEM]) == expected, method
