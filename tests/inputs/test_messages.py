import json
import random

import pytest

from stream_app.errors import CooccurError
from stream_app.inputs.messages import MessageReader
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.parsed import Parsed

GOOD = b'{"user": "u", "item": "x", "time": 1}'
SPELLINGS = {"user" + "_" * count: "u" for count in range(1, 40)}
# Each message, and the reason that it is rejected for.
MESSAGES = {
    GOOD: None,
    b'{\n  "user": 7,\n  "item": "a\\nb",\n  "time": "2015-05-17T12:00:00Z"\n}\n': None,
    b'\xef\xbb\xbf{"userId": "u", "Product ID": 7.0, "ts": 1.5, "price": NaN}': None,
    b'{"user": "u", "session_id": "s", "item": "x", "url": "/x", "time": 1, "\xff": "\xfe", "a\\"b": 1, "": 1}': None,
    b'{"user_id": null, "session_id": "s", "item": "x", "time": "May 17, 2015"}': "ambiguous_fields",
    b'{"user": "", "session_id": "s", "item": "x", "time": 1}': "no_user",
    b'{"session_id": "s", "item": "x", "time": "May 17, 2015"}': None,
    b'{"user_id": "u", "session_id": "s", "item": "x", "time": 1}': "ambiguous_fields",
    json.dumps(SPELLINGS).encode(): "ambiguous_fields",
    json.dumps({f"key{number}": 0 for number in range(500)}).encode(): "no_user",
    None: "tombstone",
    b"": "malformed",
    b"null": "malformed",
    b"[" + GOOD + b"]": "malformed",
    GOOD + GOOD: "malformed",
    GOOD + b"\n" + GOOD: "malformed",
    GOOD[:-1]: "malformed",
    b"\0\0\0\0\x07\x02u\x02x": "malformed",
    GOOD[:-1] + b', "deep": ' + b"[" * 100_000 + b"]" * 100_000 + b"}": "malformed",
    GOOD.replace(b'"x"', b"9" * 10_000): "malformed",
    GOOD.replace(b'"x"', b'"\\ud800"'): "malformed",
    GOOD.replace(b"1", b"1e99999999999999999999"): "malformed",
    GOOD.replace(b"x", b"\xe9"): "bad_encoding",
    GOOD.replace(b"x", b"x" * 10**6): "id_too_long",
    GOOD.replace(b'"x"', b"1.2345678901234568e+22"): "id_rounded",
    GOOD.replace(b'"x"', b'["x"]'): "no_item",
    GOOD.replace(b'"u"', b"false"): "no_user",
    GOOD.replace(b"1", b"null"): "no_time",
    GOOD.replace(b"1", b'"13/02/2024"'): "ambiguous_date",
    GOOD.replace(b"1", b'"noon"'): "bad_time",
    GOOD.replace(b"1", b"1e30"): "future_time",
}


def reader(needs_time=True, **options):
    return MessageReader(ReadOptions(**options), needs_time)


def test_each_kind_of_message():
    found = [next(iter(reader().read([value], str).tally.rejected), None) for value in MESSAGES]
    assert found == list(MESSAGES.values())


@pytest.mark.parametrize("options", [{}, {"item": "item,url"}, {"user": "user", "item": "item", "time": "time"}])
def test_a_message_is_read_the_same_among_any_neighbours(options):
    rng, shared = random.Random(5), reader(**options)
    shared.warm_up()
    alone = {value: reader(**options).read([value], str) for value in MESSAGES}
    for _ in range(60):
        batch = rng.choices(list(MESSAGES), k=rng.randrange(12))
        found, expected = shared.read(batch, str), Parsed.concat([alone[value] for value in batch])
        assert list(found.clicks.rows()) == list(expected.clicks.rows())
        assert found.tally.rejected == expected.tally.rejected
        assert set(found.clicks.items.tolist()) == {item for _, item, _ in found.clicks.rows()}


def test_places_in_a_large_batch():
    values = [GOOD] * 10_000
    values[4095], values[9000] = b"?", None
    tally = reader().read(values, lambda index: f"offset {index}").tally
    assert (tally.accepted, tally.places) == (9998, {"malformed": ["offset 4095"], "tombstone": ["offset 9000"]})


def test_kafkas_timestamps():
    timed = reader(time="@record", item="items[]")
    assert timed.wants_timestamps
    assert not reader().wants_timestamps
    parsed = timed.read([b'{"user": "u", "items": ["x", "y"], "time": 9}'] * 2, str, [1500, -1])
    assert list(parsed.clicks.rows()) == [("u", "x", 1_500_000_000), ("u", "y", 1_500_000_000)]
    assert parsed.tally.rejected == {"no_time": 2}


def test_a_long_user_is_not_copied_for_each_of_its_events():
    value = json.dumps({"user": "u" * 10**6, "alias": "a", "items": [1] * 10**5}).encode()
    assert reader(False, user="user,alias", item="items[]").read([value], str).tally.rejected == {"id_too_long": 10**5}


def test_bodies():
    def outcome(body):
        tally = reader().read_body(body).tally
        return tally.accepted, tally.places

    assert outcome(GOOD + b"\r\n\r\n?\n" + GOOD) == (2, {"malformed": ["line 3"]})
    assert outcome(b" [" + GOOD + b",\n5]") == (1, {"malformed": ["element 2"]})
    assert outcome(GOOD.replace(b",", b",\n")) == (1, {})
    assert outcome(b"") == outcome(b"[]") == (0, {})
    with pytest.raises(CooccurError, match="not one JSON array"):
        outcome(b"[" + GOOD)


def test_the_explanation_names_fields_and_no_values():
    said = reader().explain([b'{"who": "secret", "page": {"url": "secret"}, "ts": 1}'])
    assert said.startswith("no_user:")
    assert said.endswith("Fields found: who, page.url, ts")
    assert "secret" not in said
    assert "Avro" in reader().explain([b"\0\0\0\0\x07\xf2"])


@pytest.mark.parametrize("needs_time", [True, False])
def test_a_file_and_a_topic_find_the_same_times(read, needs_time):
    day, noon = "2024-01-15", 1_705_320_000
    cases = [
        ({"date": day, "time": "12:00:00"}, noon),
        ({"order_date": day, "order_time": "12:00"}, noon),
        ({"time": noon, "created_at": "2020-01-01"}, noon),
        ({"Time": noon, "date": day}, noon),
        ({"time": 5}, 5),
        ({"time": "morning"}, None),
        ({"time": "12:00:00"}, None),
    ]
    doubtful = [{"date": day, "time": 120000}, {"timestamp": noon, "time": 12}, {"ts": noon, "date": day}]
    if not needs_time:
        cases += [(times, 0) for times in doubtful]
    values = [json.dumps({"user": "u", "item": str(n), **times}).encode() for n, (times, _) in enumerate(cases)]
    expected = [("u", str(n), time) for n, (_, time) in enumerate(cases) if time is not None]
    assert read(b"\n".join(values), needs_time=needs_time).rows == expected
    for batches in [values], [[value] for value in values]:
        parsed = Parsed.concat([reader(needs_time).read(batch, str) for batch in batches])
        assert [(user, item, time // 10**9) for user, item, time in parsed.clicks.rows()] == expected
    values = [json.dumps({"user": "u", "item": "x", **times}).encode() for times in doubtful]
    assert reader().read(values, str).tally.rejected == {"ambiguous_fields": 3}
    assert reader(False, time="none").read([GOOD.replace(b"1", b'"morning"')], str).tally.accepted == 1
