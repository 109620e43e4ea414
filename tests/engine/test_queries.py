"""Scores, order and filters, against the formulas written plainly."""

import math
from fractions import Fraction

import pytest

from stream_app.core.ranking import score_pair
from stream_app.errors import CooccurError
from stream_app.scores import DIRECTED, SCORES
from tests.recount import random_clicks, recount


def plain_scores(counts, item, other):
    c, x, y, n = counts.pairs[item, other], counts.held[item], counts.held[other], counts.sessions
    cells = [(c, x, y), (x - c, x, n - y), (y - c, n - x, y), (n - x - y + c, n - x, n - y)]
    g2 = 2 * math.fsum(seen * math.log(Fraction(seen * n, row * column)) for seen, row, column in cells if seen)
    spread = x * (n - x) * y * (n - y)
    return {
        "count": c,
        "probability": c / x,
        "share": c / sum(count for (first, _), count in counts.pairs.items() if first == item),
        "support": c / n,
        "lift": n * c / (x * y),
        "jaccard": c / (x + y - c),
        "cosine": c / math.sqrt(x * y),
        "phi": (n * c - x * y) / math.sqrt(spread) if spread else None,
        "llr": math.copysign(g2, n * c - x * y),
    }


def ranked(rows, by, k):
    def order(row):
        return -round(row[by], 10), -row["count"], row["item"], row.get("other")

    return [pytest.approx(row) for row in sorted(rows, key=order)[:k]]


@pytest.fixture
def scored(new_shop, sizes):
    clicks = random_clicks(3, 900, users=120, items=90, seconds=6000)
    counts = recount(clicks)
    shop = new_shop().add(clicks[:500]).add(clicks[500:900]).add(clicks[900:])
    return shop, [{"item": x, "other": y, **plain_scores(counts, x, y)} for x, y in counts.pairs]


def test_top_and_top_pairs_rank_by_every_score(scored):
    shop, rows = scored
    for by in SCORES:
        for k, least in (1, 1), (7, 1), (7, 2), (1000, 1):
            for item in "i0", "i3", "i40":
                row = [
                    {**pair, "item": pair["other"]} for pair in rows if pair["item"] == item and pair["count"] >= least
                ]
                row = [{name: value for name, value in pair.items() if name != "other"} for pair in row]
                assert shop.query("top", item=item, by=by, k=k, min_count=least)["results"] == ranked(row, by, k)
            pairs = [
                pair for pair in rows if pair["count"] >= least and (by in DIRECTED or pair["item"] < pair["other"])
            ]
            assert shop.query("pairs", by=by, k=k, min_count=least)["results"] == ranked(pairs, by, k)


def test_an_export_holds_each_items_best(scored):
    shop, rows = scored
    exported = [row for page in shop.pages("export", top=3, by="llr", min_count=2) for row in page.frame().to_dicts()]
    for item in {row["item"] for row in rows}:
        expected = ranked([row for row in rows if row["item"] == item and row["count"] >= 2], "llr", 3)
        assert [row for row in exported if row["item"] == item] == expected


@pytest.mark.parametrize(
    ("table", "published"),
    [
        ((1, 0, 0, 1), 2.772589),
        ((5, 1995, 0, 100_000), 39.33052),
        ((1000, 1000, 1000, 100_000), 5734.343),
        ((110, 2442, 111, 29_114), 270.72),
    ],
)
def test_llr_matches_published_values(table, published):
    both, only_x, only_y, _ = table
    scores = score_pair(both, both + only_x, both + only_y, sum(table), both)
    assert scores[SCORES.index("llr")] == pytest.approx(published, rel=2e-5)


def test_what_is_unknown_or_undefined(new_shop):
    shop = new_shop()
    assert shop.query("pairs") == shop.query("items") == {"results": []}
    assert list(shop.pages("export")) == []
    shop.add_sessions("ab", "ac")
    assert shop.query("top", item="z") == {"item": "z", "sessions": 0, "results": []}
    assert [(row["item"], row["phi"]) for row in shop.query("top", item=" a ", by="phi")["results"]] == [
        ("b", None),
        ("c", None),
    ]
    never, unknown = shop.query("pair", item="b", other="c"), shop.query("pair", item="z", other="a")
    assert (never["count"], never["lift"], never["phi"]) == (0, 0, -1)
    assert (unknown["sessions"], unknown["other_sessions"], unknown["probability"]) == (0, 2, None)


def test_hidden_items_and_categories_filter_before_the_cut(new_shop):
    shop = new_shop().add_sessions("abc", "abd", "ab", "ac")

    def top(**asked):
        return [row["item"] for row in shop.query("top", item="a", k=2, **asked)["results"]]

    shop.query("hide", items=["b", "not yet clicked"])
    shop.reopen()
    assert top() == ["c", "d"]
    assert [row["item"] for row in shop.query("items")["results"]] == ["a", "c", "d"]
    assert [(row["item"], row["other"]) for row in shop.query("pairs")["results"]] == [("a", "c"), ("a", "d")]
    assert {item for page in shop.pages("export") for item in page.items.tolist()} == {"a", "c", "d"}

    shop.query("hide", items=["c"], replace=True)
    assert top() == ["b", "d"]
    shop.query("unhide", items=["c"])
    shop.query("catalog", entries=[{"item": "d", "label": "Dates", "category": "fruit"}, {"item": "c", "label": "Cod"}])
    shop.query("catalog", entries=[{"item": "d", "label": "Äpfel"}])
    assert (top(), top(category="fruit"), top(category="none such")) == (["b", "c"], ["d"], [])
    assert shop.query("top", item="a")["labels"] == {"c": "Cod", "d": "Äpfel"}
    assert [row["item"] for row in shop.query("items", q="äPF")["results"]] == ["d"]


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"k": 0}, "k: expected int >= 1"),
        ({"k": 10**6}, "k: expected int <= 10000"),
        ({"by": "luck"}, "by must be one of count, probability"),
        ({"limit": 3}, "unknown parameter limit"),
    ],
)
def test_a_bad_parameter_is_named(new_shop, asked, cause):
    with pytest.raises(CooccurError, match=cause):
        new_shop().query("top", item="a", **asked)


def test_ids_are_spelled_as_in_clicks(new_shop):
    shop = new_shop().add([(user, item, 0) for user in ("7", "8", "9") for item in ("11", "12", "13")])
    assert shop.query("forget", users=["7.0", 8]) == {"users": 2, "sessions": 2}
    assert shop.query("sessions", user=" 9.0")["sessions"]
    shop.query("hide", items=["12.0"])
    shop.query("catalog", entries=[{"item": 13, "label": "Thirteen"}])
    reply = shop.query("top", item="11.0")
    assert ([row["item"] for row in reply["results"]], reply["labels"]) == (["13"], {"13": "Thirteen"})
    assert shop.query("pair", item="11.0", other="13.0")["count"] == 1
