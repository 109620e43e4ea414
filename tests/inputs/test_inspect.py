import json
from itertools import combinations

import numpy as np
from click.testing import CliRunner

from stream_app.cli.inspect import inspect
from stream_app.core.clicks import Clicks
from stream_app.inputs import plans, survey
from stream_app.settings import Settings

CLICKS = "user,item,time\nann,x,60\nann,y,120\nann,z,9000\nbob,x,60\nbob,y,61\nbob,z,62\nbob,w,63\n\x1b[2J,x,5\n,x,1\n"


def run(*arguments):
    return CliRunner().invoke(inspect, list(map(str, arguments)))


def test_a_file(write, tmp_path):
    path = write(CLICKS)
    said = run(path, "--max-session-items", 3).output
    for line in (
        "Fields of csv (comma-separated): user, item, time",
        "read 9 = accepted 8 + filtered 0 + rejected 1",
        "Times: 1970-01-01 00:00:05 to 1970-01-01 02:30:00 UTC",
        "Users: 3. With the most clicks: bob (4), ann (3), \\x1b[2J (1)",
        "Sessions: 3, with --session-gap 30m",
        "Left out as too large (over 3 items): 1 session",
        "Pairs: 1, in 1 co-occurrence",
    ):
        assert line in said.splitlines()
    assert "Pairs: 6, in 9 co-occurrences" in run(path, "--session-gap", "none").output
    assert "Sessions: 1," in run(path, "--max-session-items", 1, "--session-gap", "none").output
    assert "Sessions: 0," in run(path, "--max-session-items", 1, "--where", "user=bob").output
    assert list(tmp_path.iterdir()) == [path]


def test_the_fields_are_shown_even_if_none_can_be_chosen(write):
    result = run(write("session_id,user_id,item,ts\n1,2,3,4\n"))
    assert "session_id, user_id, item, ts" in result.output
    assert "several fields" in str(result.exception)


def test_a_sample_is_scaled_up(write, monkeypatch):
    monkeypatch.setattr(plans, "PIECE_BYTES", 1100)
    said = run(
        write("user,item,time\n" + "".join(f"{n},{n % 7}00,1\n" for n in range(1000, 2000))), "--sample", 150
    ).output
    assert "about 20% of the input" in said
    assert "The whole input: about 990 clicks" in said


def test_a_topic(app):
    app.produce(json.dumps({"userId": "u", "sku": item, "ts": 5}).encode() for item in "xyz")
    said = run("--broker", app.kafka.address, "--topic", app.topic).output
    assert "user = userId, item = sku, time = ts" in said
    assert "Pairs: 3, in 3 co-occurrences" in said


def test_pairs_are_counted_or_closely_estimated(monkeypatch):
    rng = np.random.default_rng(4)
    sessions = [set(rng.zipf(1.3, rng.integers(1, 20)) % 3000) for _ in range(3000)]
    clicks = Clicks.of((str(user), str(item), 0) for user, items in enumerate(sessions) for item in items)
    pairs = len({pair for items in sessions for pair in combinations(sorted(items), 2)})
    assert survey.survey([clicks], Settings(None, 100)).pairs == pairs
    monkeypatch.setattr(survey, "_MOST_LISTED_PAIRS", 0)
    assert abs(survey.survey([clicks], Settings(None, 100)).pairs / pairs - 1) < 0.05
