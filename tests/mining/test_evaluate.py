import random
from datetime import timedelta

import pytest

from stream_app.core.clicks import SECOND, Clicks
from stream_app.engine.evaluate import evaluate, parse_holdout
from stream_app.errors import CooccurError
from stream_app.settings import Settings

HOUR = 3600 * SECOND
WITH_GAP, NO_GAP = Settings(1800, 5), Settings(None, 500)


def hourly(sessions):
    """One user's sessions, an hour apart."""
    return [
        ("u", item, hour * HOUR + at * SECOND) for hour, items in enumerate(sessions) for at, item in enumerate(items)
    ]


def run(rows, settings=WITH_GAP, holdout=0.2, k=20, sample=10**6):
    report = evaluate([Clicks.of(rows[::2]), Clicks.of(rows[1::2])], settings, holdout, k, sample)
    return report, {result.pop("method"): result for result in report["results"]}


def test_the_measures_of_a_small_log():
    rows = hourly(["ab", "ab", "ab", "ac", "ac", "d", "d", "e", "aac", "dbz"])
    random.Random(1).shuffle(rows)
    report, methods = run(rows, k=2)
    assert (report["train_sessions"], report["test_sessions"], report["predictions"]) == (8, 2, 3)
    assert report["split"] == "1970-01-01T08:00:00+00:00"
    # After a come b and c, a hit in second place. d has no neighbours. After d and b comes a, not z.
    assert methods["count"] == pytest.approx(
        {"hit_rate": 1 / 3, "mrr": 1 / 6, "coverage": 3 / 5, "popularity_bias": (10 / 3) / (5 / 3)}
    )
    # The fill adds a hit: d gives a, b.
    assert methods["recommend"]["hit_rate"] == 2 / 3


def test_nothing_after_the_split_is_counted():
    straddling = [("v", "x", 4 * HOUR - SECOND), ("v", "y", 4 * HOUR + SECOND)]
    report, methods = run([*hourly(["x", "y", "y", "a", "xy"]), *straddling], holdout=0.1)
    assert (report["train_sessions"], report["predictions"], methods["count"]["hit_rate"]) == (5, 1, 0)


def test_sessions_over_the_limit_are_not_predicted():
    report, _ = run(hourly(["ab"] * 8 + ["abcdef", "abc"]))
    assert (report["test_sessions"], report["predictions"]) == (1, 2)


def test_without_times_the_order_of_the_log_stands_in():
    rows = [(f"u{99 - user}", item, 0) for user, items in enumerate(["ab"] * 4 + ["ba"]) for item in items]
    report = evaluate([Clicks.of(rows)], NO_GAP, 0.2, 1, 10)
    assert (report["split"], report["train_sessions"], report["results"][0]["hit_rate"]) == (None, 4, 1)


def test_a_holdout_of_time_and_a_sample():
    report, _ = run(hourly(["abc"] * 10), holdout=timedelta(hours=3.5), sample=5)
    assert (report["test_sessions"], report["predictions"], report["possible_predictions"]) == (4, 5, 8)


def test_the_default_beats_every_single_score_where_visits_have_a_theme():
    rng, rows = random.Random(0), []
    for visit in range(1500):
        theme = rng.randrange(40)
        for at in range(rng.randint(2, 7)):
            item = (
                f"{theme}/{int(15 * rng.random() ** 2)}" if rng.random() < 0.7 else f"hit/{int(60 * rng.random() ** 2)}"
            )
            rows.append((f"u{visit}", item, visit * HOUR + at * SECOND))
    _, methods = run(rows, Settings(1800, 500), k=10)
    default = methods.pop("recommend")["hit_rate"]
    assert default > 0.4
    assert all(default > other["hit_rate"] + 0.05 for other in methods.values())


@pytest.mark.parametrize(
    ("rows", "holdout", "cause"),
    [
        ([], 0.2, "no clicks"),
        (hourly(["ab"]), 0.2, "no click comes before"),
        (hourly(["ab", "ab"]), timedelta(days=36_500), "no click comes before"),
        (hourly(["ab", "a"]), 0.2, "nothing to predict"),
        (hourly(["abcdef", "ab"]), 0.2, "nothing was counted"),
        ([("u", "a", 0), ("v", "a", 0)], timedelta(days=1), "no times"),
    ],
)
def test_a_log_that_cannot_be_split_says_why(rows, holdout, cause):
    with pytest.raises(CooccurError, match=cause):
        run(rows, holdout=holdout)


def test_holdouts():
    assert [parse_holdout(text) for text in ("0.2", ".5", "20%", "7d")] == [0.2, 0.5, 0.2, timedelta(days=7)]
    for text in "0", "1", "20", "100%", "0d", "nan", "soon":
        with pytest.raises(CooccurError, match="--holdout"):
            parse_holdout(text)
