import random

import pytest

AT = 1_431_864_000
BROWSER = '"-" "Mozilla/5.0 (Linux; CUBOT X30)"'


def line(who="10.0.0.1 - -", request="GET /a?b=1 HTTP/1.1", status=200, rest=BROWSER):
    return f'{who} [17/May/2015:14:00:00 +0200] "{request}" {status} 512 {rest}\n'


@pytest.mark.parametrize(
    ("text", "user", "item"),
    [
        (line(), "10.0.0.1", "/a?b=1"),
        (line(rest=""), "10.0.0.1", "/a?b=1"),
        (line().replace("\n", "\r\n"), "10.0.0.1", "/a?b=1"),
        (line().replace(" ", "\t"), "10.0.0.1", "/a?b=1"),
        (line().replace(" +0200", "+0200"), "10.0.0.1", "/a?b=1"),
        (line().replace("17/May/2015:14:00:00 +0200", "2015-05-17T12:00:00Z"), "10.0.0.1", "/a?b=1"),
        (line(rest="").replace('"', ""), "10.0.0.1", "/a?b=1"),
        (line(rest=BROWSER + ' "10.9.9.9" 0.012'), "10.0.0.1", "/a?b=1"),
        (line(rest=r'"/\"x\"" "say \"hi\" \\"'), "10.0.0.1", "/a?b=1"),
        (line("10.0.0.1 - ann"), "ann", "/a?b=1"),
        (line("10.0.0.1 - Ann Lee"), "Ann Lee", "/a?b=1"),
        (line('10.0.0.1 - ""'), "10.0.0.1", "/a?b=1"),
        (line("10.0.0.1 ident -"), "10.0.0.1", "/a?b=1"),
        (line("10.0.0.1 ident ann"), "ann", "/a?b=1"),
        (line("10.0.0.1 - - -"), "10.0.0.1", "/a?b=1"),
        (line("10.0.0.1"), "10.0.0.1", "/a?b=1"),
        (line("2001:db8::1 - -"), "2001:db8::1", "/a?b=1"),
        (line("shop.example:443 10.0.0.1 - -"), "10.0.0.1", "/a?b=1"),
        (line("10.0.0.1, 10.8.8.8 - -"), "10.0.0.1", "/a?b=1"),
        (line("May 17 14:00:00 web nginx[12]: 10.0.0.1 - -"), "10.0.0.1", "/a?b=1"),
        (line(request="GET /old"), "10.0.0.1", "/old"),
        (line(request="GET /a b HTTP/1.0"), "10.0.0.1", "/a b"),
        (line(request='GET /a"> HTTP/1.0'), "10.0.0.1", '/a">'),
        (line(request="GET /view?file=a.png HTTP/2.0", status=304), "10.0.0.1", "/view?file=a.png"),
    ],
)
def test_lines_as_servers_write_them(read, text, user, item):
    assert read(text).rows == [(user, item, AT)]


def test_only_successful_pages_count_by_default(read):
    others = [
        line(request="GET /site.CSS?v=2 HTTP/1.1"),
        line(request="GET /robots.txt HTTP/1.1"),
        line(request="POST /a HTTP/1.1"),
        line(status=404),
        line(status=301),
        line(rest='"-" "Mozilla/5.0 (compatible; Googlebot/2.1)"'),
        line(rest='"-" "curl/8.0"'),
    ]
    text = line() + "".join(others)
    assert read(text).filtered == {"not_a_page": 3, "failed_request": 2, "bot": 2}
    assert len(read(text, all_requests=True).rows) == 8
    assert read(text, all_requests=True, where=("status=404",), item="method").sessions == [["GET"]]


def test_lines_that_were_cut_short_are_rejected(read):
    found = read(
        line() + "\n" + line()[:-5] + "\n" + line()[:60] + "\n" + line(request="-") + line() * 3, all_requests=True
    )
    assert found.lines == {"malformed": [3, 4], "no_item": [5]}


def test_any_damage_costs_only_its_own_line(read):
    rng = random.Random(2)
    damaged = []
    for _ in range(2000):
        start = rng.randrange(len(line()))
        damaged.append(
            line("x - -")[:start].strip()
            + rng.choice(["", '"', "[", "]", " ", "\\"])
            + line("x - -")[start + rng.randrange(99) :].strip()
        )
    found = read("".join(f"{text}\n{line()}" for text in damaged), format="access-log", all_requests=True)
    assert found.rows.count(("10.0.0.1", "/a?b=1", AT)) == len(damaged)
