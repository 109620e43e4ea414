import json
import random
import re
import shlex
from pathlib import Path

import pytest

from stream_app.core.flat_json import find_values
from stream_app.core.texts import Texts
from stream_app.errors import CooccurError
from stream_app.inputs import json_files

EVENTS = [{"user": "007", "item": 'a}"{\\', "time": 1, "x": [{"y": "]"}]}, {"user": 7, "item": "é", "time": 2}]
ROWS = [("007", 'a}"{\\', 1), ("7", "é", 2)]


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


LAYOUTS = {
    "lines": lines(*EVENTS),
    "lines, crlf, blanks": "\ufeff" + lines(*EVENTS).replace("\n", "\r\n\r\n"),
    "lines with commas": lines(*EVENTS).replace("\n", ",\n"),
    "run together": "".join(map(json.dumps, EVENTS)),
    "pretty objects": "\n".join(json.dumps(event, indent=2) for event in EVENTS),
    "array": json.dumps(EVENTS),
    "pretty array": json.dumps(EVENTS, indent=2, ensure_ascii=False).encode("utf-16"),
}


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("piece_bytes", [3, 1 << 20])
def test_layouts(read, name, piece_bytes):
    found = read(LAYOUTS[name], piece_bytes=piece_bytes)
    assert (found.rows, found.rejected) == (ROWS, {})


def test_numbers_as_ids(read):
    numbers = ["7", "7.0", "7.00", "7e0", '"7.0"', "1.5", "123456789012345678901234567890", "9007199254740993.0"]
    text = "".join(f'{{"user": "u", "item": {number}, "time": 1.7e9}}\n' for number in numbers)
    assert read(text).sessions == [["7"] * 5 + ["1.5", "123456789012345678901234567890", "9007199254740993"]]


def test_bad_events_have_their_lines(read):
    good = '{"user": "u", "item": "x", "time": 1, "price": NaN}'
    text = f'{good[:20]}\n{good}\n\n[1]\n{{"user": {{}}, "item": "x", "time": 1}}\n{good}\n{good}\n'
    assert read(text).lines == {"malformed": [1, 4], "no_user": [5]}
    found = read(f'[\n{good},\n5,\n{{"user": oops}},\n{good},\n{good[:20]}')
    assert (len(found.rows), found.lines) == (2, {"malformed": [3, 4, 6]})


def test_a_lost_brace_cannot_hide_the_rest_of_an_array(read):
    with pytest.raises(CooccurError, match="line 2 is never closed"):
        read("[" + lines(EVENTS[0]) + '{"user": 1,\n' + lines(*EVENTS) * 2000 + "]")


def test_lists_of_events(read):
    text = lines(
        {"session": 1, "events": [{"aid": 5, "ts": 1, "type": "view"}, {"aid": 6, "ts": 2, "type": "cart"}, {}]},
        {"session": 2, "events": []},
        {"session": 3},
        {"session": 4, "events": [{"aid": 7, "ts": 3, "type": "view"}]},
    )
    found = read(text, item="events[].aid", time="events[].ts")
    assert found.rows == [("1", "5", 1), ("1", "6", 2), ("4", "7", 3)]
    assert (found.filtered, found.lines) == ({"empty_list": 1}, {"no_item": [1, 3]})
    assert read(text, item="events[].aid", time="events[].ts", where=("events[].type=cart",)).sessions == [["6"]]
    with pytest.raises(CooccurError, match=r"Fields found: session, events\[\].aid, events\[\].ts"):
        read(text)
    with pytest.raises(CooccurError, match="different lists"):
        read(text, item="events[].aid", time="times[]")


def test_lists_within_lists(read):
    orders = [{"by": "a", "at": 1, "skus": ["x", "y"]}, {"by": "b", "at": 2, "skus": ["z"]}]
    found = read(
        json.dumps({"orders": orders}, indent=1), user="orders[].by", item="orders[].skus[]", time="orders[].at"
    )
    assert found.rows == [("a", "x", 1), ("a", "y", 1), ("b", "z", 2)]


def test_paths_fallbacks_and_flattened_keys(read):
    text = lines(
        {"id": None, "cookie": "c", "page": {"urls": ["/a", "/b"]}, "at.ms": 1, "ok": True},
        {"id": "u", "cookie": "c", "page": {"urls": ["/c"]}, "at": {"ms": 2}, "ok": True},
        {"id": "u", "page": "/d", "at": {"ms": 3}, "ok": True},
        {"id": "u", "page": {"urls": ["/e"]}, "at": {"ms": 4}, "ok": False},
    )
    found = read(text, user="id,cookie", item="page.urls[0]", time="at.ms", where=("ok=true",))
    assert (found.rows, found.rejected) == ([("c", "/a", 1), ("u", "/c", 2)], {"no_item": 1})


AT = "1970-01-01T00:01:40.000Z"
SAMPLES = {
    "segment.jsonl": lines(
        {"type": "identify", "anonymousId": "a", "userId": "u", "timestamp": AT},
        {"event": "Product Viewed", "anonymousId": "a", "properties": {"product_id": "x"}, "timestamp": AT},
    ),
    "snowplow.jsonl": lines(
        {"event": "page_ping", "domain_userid": "a", "page_urlpath": "y", "derived_tstamp": AT},
        {"event": "page_view", "domain_userid": "a", "user_id": None, "page_urlpath": "x", "derived_tstamp": AT},
    ),
    "snowplow.tsv": "".join(
        "\t".join(
            {6: event, 16: "a", 36: "x", 53: '{"data":["b"]}', 125: "1970-01-01 00:01:40.000"}.get(n, "")
            for n in range(1, 132)
        )
        + "\n"
        for event in ("page_ping", "page_view")
    ),
    "ga4-items.jsonl": lines(
        {"event_name": "scroll", "user_pseudo_id": "a", "event_timestamp": "100000000", "items": []},
        {"event_name": "view_item", "user_pseudo_id": "a", "event_timestamp": "100", "items": [{"item_id": "x"}]},
    ),
    "ga4-pages.jsonl": lines(
        {
            "event_name": "page_view",
            "user_pseudo_id": "a",
            "event_timestamp": "100",
            "event_params": [
                {"key": "page_title", "value": {"string_value": "y"}},
                {"key": "page_location", "value": {"string_value": "x"}},
            ],
        }
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_recipes_in_the_manual(read, name):
    manual = (Path(__file__).parents[2] / "docs/inputs.md").read_text()
    words = shlex.split(re.search(rf"cooccur replay {name} --state model (.*)", manual)[1])
    options = {
        flag[2:]: (value,) if flag == "--where" else value for flag, value in zip(words[::2], words[1::2], strict=True)
    }
    found = read(SAMPLES[name], **options)
    assert (found.rows, found.rejected) == ([("a", "x", 100)], {})


@pytest.mark.parametrize("options", [{}, {"where": ("other!=true,1,0.5",)}])
def test_plain_lines_are_read_as_the_decoder_reads_them(read, monkeypatch, options):
    rng, options = random.Random(2), options | {role: role for role in ("user", "item", "time")}
    values = [
        '"a"',
        '"é, {x}: "',
        '""',
        '"\\u00e9"',
        "7",
        "-7",
        "0",
        "-0",
        "07",
        "7.00",
        "1.50",
        "0.5",
        "0.0000001",
        "1e3",
    ]
    values += ["1.", "null", "true", "false", "nul", "NaN", "[1]", '{"item":1}', "9" * 30, "1234567890123456.0", "-7.0"]
    lines = ['{"user":"u","item":"x","time":1}']
    for _ in range(8000):
        keys = ["user", "item", "time", *rng.choices(["other", "item", "items", ""], k=rng.randrange(3))]
        pairs = (f'"{key}":{rng.choice(["", " "])}{rng.choice(values) if rng.random() < 0.3 else 5}' for key in keys)
        line = "{" + rng.choice([",", ", ", " ,"]).join(pairs) + "}" + rng.choice(["", "\r"])
        if rng.random() < 0.3:
            at = rng.randrange(len(line) + 1)
            line = line[:at] + rng.choice(["", *'{}",: \t\n\\-0']) + line[at + rng.randrange(2) :]
        lines += [lines[0], line]
    text = "\n".join(lines) + "\n"
    assert find_values(text.encode(), text.count("\n"), Texts.of(["user", "item", "time", "other"]))
    slowly = read(text, **options)
    monkeypatch.setattr(json_files, "_WORTH_A_KERNEL", 0)
    quickly = read(text, **options)
    for outcome in "rows", "rejected", "filtered", "lines":
        assert getattr(quickly, outcome) == getattr(slowly, outcome)
    assert len(read('{"user":"u","item":"x","time":1,"more":[]}\n' * 500).rows) == 500
