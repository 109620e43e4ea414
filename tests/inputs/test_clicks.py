"""Fields, filters and rejects, which every format shares."""

import sys
import time

import pytest

from stream_app.core.ids import FINE, ROUNDED, spelled, tidy
from stream_app.core.texts import Texts
from stream_app.errors import CooccurError
from stream_app.inputs.tally import MEANINGS, Tally, Verdict

EVENTS = "user,item,time,type\na,/p/1?x,100,view\na,/p/2,200,buy\nb,/about,300,view\n,,400,ping\n"


def test_ids_have_one_spelling():
    same = ["007", "007.0", "7.", "700", "1.10", "v1.0", ".0", "-.0", "123456789012345678901234567890", "…", "a b"]
    same += ["1e5", "12E3", "1E234", "1e234", "1.5e+00", "1.5e10", "1e+5x", '="a"&"b"', '="']
    changed = {"7.00": "7", '="007"': "007", "2e+05": "200000", "1.2e+07": "12000000", "2.14716928E8": "214716928"}
    changed |= {"1.000000000000000000e+01": "10", "9007199254740991.0": "9007199254740991"}
    changed |= {" 7.0 ": "7", "0.0": "0", "-3.0": "-3", "9007199254740993.0": "9007199254740993"}
    texts, kinds = tidy(Texts.of([*same, *changed]))
    assert texts.tolist() == [*same, *changed.values()] == [*map(spelled, [*same, *changed])]
    assert set(kinds) == {FINE}


def test_ids_that_a_float_may_have_rounded():
    texts = [
        "4E+12",
        "4.00638E+12",
        "4,00638E+12",
        "1.23457e+11",
        "1e+16",
        "9007199254740992.0",
        "1.2345678901234568E17",
    ]
    assert tidy(Texts.of(texts))[1].tolist() == [ROUNDED] * len(texts)
    assert [*map(spelled, texts)] == texts


def test_trimming_is_pythons():
    texts = [f"{chr(code)}x{chr(code)}" for code in range(sys.maxunicode // 16) if not 0xD800 <= code <= 0xDFFF]
    assert tidy(Texts.of(texts))[0].tolist() == [text.strip() for text in texts] == [*map(spelled, texts)]


def test_placeholders_are_rejected(read):
    placeholders = ["", " ", "-", "null", "NULL", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "None", "undefined", "\\N"]
    lines = [f"{text},x,1\nu,{text},1\n" for text in placeholders]
    found = read("user,item,time\n" + "".join(lines) + "Na,none,1\n0,--,1\n")
    assert found.rows == [("Na", "none", 1), ("0", "--", 1)]
    assert found.rejected == {"no_user": 14, "no_item": 14}
    assert found.lines["no_user"] == [2, 4, 6]


def test_times_are_judged_even_where_none_is_needed(read):
    now = int(time.time())
    text = f"user,item,time\na,x,{now + 80_000}\nb,x,{now + 90_000}\nc,x,soon\nd,x,\ne,x,1899-12-31\nf,x,1\ng,x,2\n"
    assert read(text).lines == {"future_time": [3], "bad_time": [4, 6], "no_time": [5]}
    assert read(text, needs_time=False).lines == {"future_time": [3], "bad_time": [4, 6]}


def test_a_field_that_only_sounds_like_a_time_can_be_left_unread(read):
    text = "user,item,time\na,x,morning\n"
    with pytest.raises(CooccurError, match="--time none"):
        read(text, needs_time=False)
    assert read(text, needs_time=False, time="none").rows == [("a", "x", 0)]
    with pytest.raises(CooccurError, match="takes --session-gap none"):
        read(text, time="none")


def test_where(read):
    assert read(EVENTS, where=("type=buy",)).sessions == [["/p/2"]]
    found = read(EVENTS, where=("Type=view, buy", "user!=b"))
    assert (found.sessions, found.filtered, found.rejected) == ([["/p/1?x", "/p/2"]], {"where": 2}, {})


def test_item_pattern(read):
    assert read(EVENTS, item_pattern=r"^/p/(\d+)").sessions == [["1", "2"]]
    found = read(EVENTS, item_pattern="^/p/")
    assert (found.sessions, found.filtered) == ([["/p/1?x", "/p/2"]], {"item_pattern": 2})


def test_since_is_in_and_until_is_out(read):
    found = read(EVENTS, since="1970-01-01T00:03:20Z", until="300")
    assert (found.sessions, found.filtered) == ([["/p/2"]], {"since": 1, "until": 1})


def test_fallbacks_and_joined_fields(read):
    text = "login,cookie,item,day,hour\nann,c1,x,1970-01-02,01:00\nNA,c2,y,1970-01-01,00:00:05\n,c3,z,1970-01-01,\n"
    found = read(text, user="login,cookie", time="day+hour")
    assert (found.rows, found.rejected) == ([("ann", "x", 90_000), ("c2", "y", 5)], {"no_time": 1})


@pytest.mark.parametrize("names", ["Date,Time", "order_date,order_time", "date,event_time"])
def test_a_date_and_a_time_of_day_are_taken_together(read, names):
    assert read(f"user,item,{names}\na,x,1970-01-02,01:00:00\n").rows == [("a", "x", 90_000)]
    assert read(f"user,item,{names}\na,x,13/01/1970,1:00 AM\n").rows == [("a", "x", 12 * 86_400 + 3600)]


def test_the_plain_name_is_never_in_doubt(read):
    found = read("session_id,user,url,item,time\ns,u,/a,x,1\n")
    assert found.rows == [("u", "x", 1)]
    assert found.said.endswith("csv (comma-separated); user = user, item = item, time = time")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("session_id;user_id;item_id;ts\n1;NA;5;1\n", {}, "several fields could be the user: session_id, user_id"),
        ("user,item,date,time\na,x,2024-01-15,100000\n", {}, "could be the time: date, time"),
        ("user,item,timestamp,time\na,x,2024-01-15T10:00:00Z,12\n", {}, "could be the time: timestamp, time"),
        ("user,item,ts,created_at\na,x,1705312800,1705312801\n", {}, "could be the time: ts, created_at"),
        ("user,thing,time\na,x,1\n", {}, "no field looks like the item.*Fields found: user, thing, time"),
        ("user,item\na,x\n", {}, "--session-gap none"),
        ("user,item,item,time\na,x,y,1\n", {}, "several fields could be the item"),
        ("user,item,time\n", {}, "has no click(?s:.*)no records"),
        ("user,item,time\na,x,noon\n", {}, "has no click(?s:.*)bad_time(?s:.*)Fields found: user, item, time"),
        ("", {}, "is empty"),
        (EVENTS, {"user": "who"}, "no field 'who' for --user"),
        (EVENTS, {"item": "item[]"}, "no field 'item"),
        (EVENTS, {"user": "item"}, "both the user and the item"),
        (EVENTS, {"time": "@record"}, "only a topic has"),
        (EVENTS, {"where": ("kind=buy",)}, "no field 'kind' for --where"),
        (EVENTS, {"where": ("type",)}, "--where takes"),
        (EVENTS, {"where": ("type=sell",)}, "has no click(?s:.*)filtered 4: where"),
        (EVENTS, {"item_pattern": "("}, "unclosed group"),
        (EVENTS, {"since": "2026"}, "--since takes"),
        (EVENTS, {"since": "2026-02-01", "until": "2026-01-01"}, "before --until"),
        (EVENTS, {"timezone": "Mars/Olympus"}, "--timezone takes"),
        (EVENTS, {"time_format": "dd/mm/yyyy"}, "--time-format takes"),
        (EVENTS, {"format": "parquet"}, "this file is not"),
    ],
)
def test_refusals_name_the_cause(read, text, options, message):
    with pytest.raises(CooccurError, match=message):
        read(text, **options)


def test_a_filter_may_empty_some_files(read):
    assert read("user,item,time\na,x,1\n", EVENTS, since="250").sessions == [["/about"]]
    with pytest.raises(CooccurError, match="has no click"):
        read(EVENTS, "user,item,time\na,x,?\n", since="250")


def test_the_first_click_may_come_late(read):
    assert read("user,item,time\n" + "NA,x,1\n" * 50_000 + "a,x,2\n").rows == [("a", "x", 2)]


def test_the_tally_balances_and_keeps_the_first_places():
    tally = Tally()
    for first in 1, 3:
        tally.add(Tally(1005, 1000, {"where": 3}, {"no_user": 2}, {"no_user": [f"f:{first}", f"f:{first + 1}"]}))
    assert tally.lines() == [
        "read 2,010 = accepted 2,000 + filtered 6 + rejected 4",
        "  filtered 6: where (left out by --where)",
        "  rejected 4: no_user (the user is missing, empty or a placeholder)",
        "    first at f:1, f:2, f:3",
    ]
    assert Tally() == Tally(0, 0, {}, {}, {})
    assert set(MEANINGS) == {verdict.reason for verdict in Verdict if verdict > Verdict.BLANK}
