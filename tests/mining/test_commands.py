import csv
import json

import polars as pl
import pytest
from click.testing import CliRunner

from stream_app import Model
from stream_app.cli import cooccur
from stream_app.engine.embedded import Embedded
from stream_app.engine.source import Local
from stream_app.errors import CooccurError

SESSIONS = [["tea", "=cup, big"]] * 3 + [["tea"], ["sock"], ["sock"], ["tea", "=cup, big"]]
CLICKS = pl.DataFrame({"user": range(len(SESSIONS)), "item": SESSIONS}).explode("item")


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop")
    Model(path, session_gap="none").add(CLICKS)
    with Embedded.open(path) as model:
        Local(model).query("catalog", entries=[{"item": "tea", "label": "Green tea"}])
    return path


def run(*arguments):
    result = CliRunner().invoke(cooccur, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_rules_and_itemsets_print_with_labels(state):
    header, rule, total = run("rules", "--state", state, "--min-support", 0.5, "--min-confidence", 0.9).splitlines()
    assert header.split() == ["if", "then", "count", "support", "confidence", "lift", "leverage", "conviction"]
    assert " ".join(rule.split()) == "=cup, big tea (Green tea) 4 0.5714 1.00 1.4000 0.1633 -"
    assert total == "1 rule with a count of 4 or more in 7 sessions."
    assert "2 itemsets" in run("itemsets", "--state", state, "--min-count", 2, "--with", "tea")


@pytest.mark.parametrize("query", ["rules", "itemsets"])
@pytest.mark.parametrize("min_count", [2, 99])
def test_files_hold_what_the_reply_does(state, tmp_path, query, min_count):
    asked = query, "--state", state, "--min-count", min_count
    results = json.loads(run(*asked, "--json"))["results"]
    assert results == getattr(Model(state), query)(min_count=min_count)
    for kind in "csv", "jsonl", "parquet":
        run(*asked, "--out", tmp_path / f"out.{kind}")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        from_csv = [{name: json.loads(cell or "null") for name, cell in row.items()} for row in csv.DictReader(file)]
    from_jsonl = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert from_csv == from_jsonl == pl.read_parquet(tmp_path / "out.parquet").to_dicts()
    for row, result in zip(from_csv, results, strict=True):
        side = next(iter(result))
        assert row.items() >= result.items()
        assert row[f"{side}_labels"] == [item.replace("tea", "Green tea") for item in result[side]]


@pytest.mark.parametrize(("name", "start", "min_count"), [("a.png", b"\x89PNG", 2), ("a.SVG", b"<?xml", 99)])
def test_plots(state, tmp_path, name, start, min_count):
    run("rules", "--state", state, "--min-count", min_count, "--plot", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "give --min-support"),
        (["--min-count", 1, "--min-confidence", 60], "--min-confidence"),
        (["--min-count", 1, "--plot", "rules.bmp"], "--plot takes"),
        (["--min-count", 1, "--plot", "no/such/rules.png"], "not a directory"),
        (["--min-count", 1, "--out", "rules.doc"], "--out takes"),
    ],
)
def test_mistakes_name_the_flag(state, arguments, cause):
    with pytest.raises(CooccurError, match=cause):
        run("rules", "--state", state, *arguments)


def test_recommend_says_why(state):
    lines = run("recommend", "tea", "--state", state).splitlines()
    assert lines[1].startswith("=cup, big")
    assert lines[1].endswith("4 of 5 with tea (Green tea)")
    assert lines[2].endswith("popular: in 2 sessions")
    assert run("recommend", "tea", "sock", "--exclude", "=cup, big", "--state", state) == "Nothing to recommend.\n"


def test_evaluate(tmp_path):
    CLICKS.write_csv(tmp_path / "clicks.csv")
    asked = "evaluate", tmp_path / "clicks.csv", "--session-gap", "none", "-k", 1
    assert json.loads(run(*asked, "--json"))["results"][0]["hit_rate"] == 1
    assert "Counted 6 sessions from the start of the log" in run(*asked)
