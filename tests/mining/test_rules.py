import re
from collections import Counter
from fractions import Fraction
from itertools import combinations

import pytest

from stream_app.core import itemsets_tails
from stream_app.engine import mining, mining_passes
from stream_app.errors import CooccurError
from tests.mining.partitioned import dealt, random_sessions

SPREADS = [[1], [1, 1], [20, 10, 1, 0]]


def subsets(items, longest):
    return [part for length in range(1, longest + 1) for part in combinations(sorted(items), length)]


def naive_counts(sessions, max_length):
    return Counter(part for session in sessions for part in subsets(session, max_length))


def naive_itemsets(sessions, min_count, max_length=4, keep=lambda items: True):
    found = [(items, count) for items, count in naive_counts(sessions, max_length).items() if count >= min_count]
    found.sort(key=lambda entry: (-entry[1], entry[0]))
    return [{"items": list(items), "count": n, "support": n / len(sessions)} for items, n in found if keep(items)]


def naive_rules(sessions, min_count, min_confidence=0, min_lift=0, prune=False, about=None):
    counts, total, rules = naive_counts(sessions, 4), len(sessions), []

    def confidence(given, then):
        return Fraction(counts[tuple(sorted(given + then))], counts[given])

    for whole, count in counts.items():
        for given in subsets(whole, len(whole) - 1) if count >= min_count and about in (None, *whole) else []:
            then = tuple(item for item in whole if item not in given)
            sure, chance = confidence(given, then), Fraction(counts[then], total)
            if sure < Fraction(str(min_confidence)) or sure / chance < Fraction(str(min_lift)):
                continue
            if prune and any(confidence(part, then) >= sure for part in subsets(given, len(given) - 1)):
                continue
            rules.append(
                {
                    "if": list(given),
                    "then": list(then),
                    "count": count,
                    "support": count / total,
                    "confidence": float(sure),
                    "lift": float(sure / chance),
                    "leverage": float(Fraction(count, total) - Fraction(counts[given], total) * chance),
                    "conviction": None if sure == 1 else float((1 - chance) / (1 - sure)),
                }
            )
    return sorted(rules, key=lambda rule: (-rule["confidence"], -rule["count"], rule["if"], rule["then"]))


def refusal(model, query, **asked):
    with pytest.raises(CooccurError, match="It would work with") as caught:
        model.query(query, **asked)
    support, count = re.search(r"min_support ([\d.]+) or min_count (\d+)", str(caught.value)).groups()
    return float(support), int(count)


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(mining, "_ROWS_AT_ONCE", 100)
    monkeypatch.setattr(itemsets_tails, "_LEAST_JOB", 1)


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("seed", range(4))
def test_itemsets_equal_brute_force(model_of, seed, spread):
    sessions = random_sessions(seed, sessions=300, longest=10)
    model = model_of(*dealt(sessions, spread))
    for min_count, max_length in (1, 4), (2, 1000), (7, 3), (12, 5), (30, 2), (70, 4), (5, 1), (301, 4):
        expected = naive_itemsets(sessions, min_count, min(max_length, 10))
        assert model.results("itemsets", min_count=min_count, max_length=max_length) == expected
        assert model.results("itemsets", min_count=min_count, max_length=max_length, k=9) == expected[:9]


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("seed", range(3))
def test_rules_equal_brute_force(model_of, seed, spread):
    sessions = random_sessions(seed)
    model = model_of(*dealt(sessions, spread))
    for asked in (
        {"min_count": 1},
        {"min_count": 2, "min_confidence": 0.6},
        {"min_count": 2, "prune": True},
        {"min_count": 6, "min_lift": 1, "min_confidence": 0.25, "prune": True},
    ):
        expected = naive_rules(sessions, **asked)
        assert expected
        assert model.results("rules", **asked) == expected
        assert model.results("rules", **asked, k=5) == expected[:5]


@pytest.mark.parametrize("spread", [[1], [1, 1]])
@pytest.mark.parametrize(("items", "longest"), [(9, 30), (400, 7)], ids=["by bitmaps", "by tails"])
def test_dense_and_sparse_sessions(model_of, items, longest, spread):
    sessions = random_sessions(0, sessions=700, items=items, longest=longest)
    sessions += sessions[:100] * 4
    model = model_of(*dealt(sessions, spread))
    for min_count in 1, 5, 200:
        assert model.results("itemsets", min_count=min_count, max_length=6) == naive_itemsets(sessions, min_count, 6)


@pytest.mark.parametrize("spread", SPREADS)
def test_results_about_one_item(model_of, spread):
    sessions = random_sessions(7, sessions=200, items=9)
    model = model_of(*dealt(sessions, spread))
    for item in {item for session in sessions for item in session} | {"unknown"}:
        for min_count, prune in (1, False), (8, True):
            asked = {"min_count": min_count, "with": f" {item} "}
            assert model.results("rules", **asked, prune=prune) == naive_rules(sessions, min_count, 0, 0, prune, item)
            expected = naive_itemsets(sessions, min_count, keep=lambda items, item=item: item in items)
            assert model.results("itemsets", **asked) == expected


@pytest.mark.parametrize("sort", ["lift", "count", "support", "leverage", "conviction"])
def test_sorting_comes_before_the_cut(model_of, sort):
    sessions = random_sessions(1)

    def order(rule):
        return -(1e9 if rule[sort] is None else rule[sort]), -rule["count"], rule["if"], rule["then"]

    assert (
        model_of(sessions).results("rules", min_count=2, sort=sort, k=40)
        == sorted(naive_rules(sessions, 2), key=order)[:40]
    )


def test_a_value_exactly_on_a_threshold_passes(model_of):
    model = model_of([["a", "b"]] * 7 + [["a"]] * 18 + [["b"]] * 18 + [["c"]] * 57)
    on_every_threshold = {"min_support": 0.07, "min_confidence": 0.28, "min_lift": 1.12}
    assert len(model.results("rules", **on_every_threshold)) == 2
    for name, value in on_every_threshold.items():
        assert model.results("rules", **on_every_threshold | {name: value + 1e-12}) == []


def test_every_support_gives_back_its_count():
    for sessions in 1, 7, 100, 9835, 10**9 + 7:
        for count in {1, sessions, *range(1, sessions, sessions // 500 + 1)}:
            assert mining_passes.count_for(count / sessions, sessions) == count


@pytest.mark.parametrize("spread", SPREADS)
def test_hidden_items_categories_and_labels(model_of, spread):
    sessions = [["a", "b", "c", "d"]] * 20 + [["a", "b"]] * 5
    model = model_of(*dealt(sessions, spread))
    model.query("catalog", entries=[{"item": item, "label": item.upper(), "category": "toys"} for item in "abc"])
    model.query("hide", items=["b"])
    assert model.results("itemsets", min_count=9) == naive_itemsets(sessions, 9, keep=lambda items: "b" not in items)
    assert model.results("itemsets", min_count=9, category="toys") == naive_itemsets(
        sessions, 9, keep=lambda items: set(items) <= {"a", "c"}
    )
    assert model.results("rules", min_count=9, **{"with": "b"}) == []
    assert model.query("rules", min_count=9)["labels"] == {"a": "A", "c": "C"}


@pytest.mark.parametrize("parts", [[[]], [[], []], [[["a"]], []]])
def test_a_model_with_no_pairs_has_no_rules(model_of, parts):
    assert model_of(*parts).results("rules", min_support=0.1) == []


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("limit", [3, 40, 300])
def test_a_refusal_names_the_lowest_threshold_that_works(model_of, monkeypatch, limit, spread):
    monkeypatch.setattr(mining_passes, "MAX_ITEMSETS", limit)
    sessions = random_sessions(limit, sessions=400, longest=10)
    model = model_of(*dealt(sessions, spread))
    counts = sorted((n for items, n in naive_counts(sessions, 4).items() if len(items) > 1), reverse=True)
    for too_low in 1, counts[limit]:
        support, count = refusal(model, "itemsets", min_count=too_low)
        assert count == counts[limit] + 1
    assert model.results("itemsets", min_count=count) == naive_itemsets(sessions, count)
    assert model.query("itemsets", min_support=support)["min_count"] >= count


@pytest.mark.parametrize("limits", [{"MAX_RULES": 50}, {"MAX_SPLITS": 200}])
def test_too_many_rules_are_refused(model_of, monkeypatch, limits):
    monkeypatch.setattr(mining_passes, "MAX_ITEMSETS", 300)
    for name, limit in limits.items():
        monkeypatch.setattr(mining, name, limit)
    sessions = random_sessions(3, sessions=400, longest=10)
    model = model_of(sessions)
    _, count = refusal(model, "rules", min_count=1, min_confidence=0.5)
    assert model.results("rules", min_count=count, min_confidence=0.5) == naive_rules(sessions, count, 0.5)
    assert refusal(model, "rules", min_count=count - 1, min_confidence=0.5)[1] == count


def test_one_huge_session_is_refused_at_the_real_limit(model_of):
    model = model_of([[str(item) for item in range(2000)], ["1", "2"]])
    assert refusal(model, "rules", min_count=1, max_length=1000) == (1, 2)


def test_when_no_threshold_works_the_refusal_says_so(model_of):
    with pytest.raises(CooccurError, match="lower max_length"):
        model_of([[str(item) for item in range(200)]]).query("itemsets", min_support=1)


@pytest.mark.parametrize("copies", [1, 30])
def test_a_partition_that_explodes_alone_changes_nothing(model_of, monkeypatch, copies):
    monkeypatch.setattr(mining_passes, "MAX_ITEMSETS", 100)
    items = [str(item) for item in range(12)]
    crowd, odd = [[item] for item in items] * 50 + [["1", "2"]] * 40, [items] * copies
    assert model_of(crowd, odd, []).results("itemsets", min_count=65) == naive_itemsets(crowd + odd, 65)
    assert model_of(crowd, odd, []).results("itemsets", min_count=40) == naive_itemsets(crowd + odd, 40)


@pytest.mark.parametrize("about", [None, "1"])
def test_a_model_too_large_to_pool_still_names_a_threshold_that_works(model_of, monkeypatch, about):
    monkeypatch.setattr(mining_passes, "MAX_ITEMSETS", 20)
    monkeypatch.setattr(mining_passes, "MAX_POOLED", 0)
    sessions = [["1", *session] for session in random_sessions(5, sessions=400, longest=10) if "1" not in session]
    model = model_of(*dealt(sessions, [3, 2, 0]))
    _, count = refusal(model, "itemsets", min_count=2, **{"with": about})
    expected = naive_itemsets(sessions, count, keep=lambda items: about in (None, *items))
    assert model.results("itemsets", min_count=count, **{"with": about}) == expected


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({}, "give min_support"),
        ({"min_support": 2}, "min_support"),
        ({"min_support": "nan"}, "min_support"),
        ({"min_count": 1, "min_confidence": 60}, "min_confidence"),
        ({"min_count": 1, "min_lift": "nan"}, "min_lift"),
        ({"min_count": 1, "max_length": 0}, "max_length"),
        ({"min_count": 1, "sort": "size"}, "sort"),
    ],
)
def test_bad_parameters_are_named(model_of, asked, cause):
    with pytest.raises(CooccurError, match=cause):
        model_of([["a"]]).query("rules", **asked)
