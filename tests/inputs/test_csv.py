import csv
import encodings
import io
import pkgutil
import random
from contextlib import suppress

import pytest

from stream_app.errors import CooccurError
from stream_app.inputs import delimited

CLEAN = "user,item,time\n007,café crème,100\n7,/a?x=1,200\nZoë,Müller,300\n"
ROWS = [("007", "café crème", 100), ("7", "/a?x=1", 200), ("Zoë", "Müller", 300)]
QUOTED = "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines())

SAVED = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "quoted": QUOTED,
    "quoted, with spaces": QUOTED.replace(",", ", "),
    "quoted, crlf, empty rows": QUOTED.replace("\n", '\r\n\r\n"","",""\r\n'),
    "quoted, padded": QUOTED.replace(",", " , ").replace("\n", "  \n"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare returns": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("0\n", "0,,\n"),
    "title": "Clicks by user, January\n\nExported,2026\n" + CLEAN,
    "ruled header": CLEAN.replace("time\n", "time\n----,----,----\n"),
    "kept from spreadsheets": CLEAN.replace("007", '="007"').replace("\n7,", '\n"=""7""",'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "header as words": CLEAN.replace("user,item,time", " User ID ,Product-Id,EVENT_TIME"),
    "pandas index": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "pandas floats": CLEAN.replace("\n7,", "\n7.0,").replace("00\n", "00.0\n"),
    "no-break padding": CLEAN.replace("Müller", "\xa0Müller\u3000"),
    "ctrl-z": CLEAN + "\x1a",
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("piece_bytes", [5, 1 << 20])
def test_files_as_people_save_them(read, name, piece_bytes):
    found = read(SAVED[name], piece_bytes=piece_bytes)
    assert (found.rows, found.rejected, found.filtered) == (ROWS, {}, {})


def test_fields_by_number(read):
    body = CLEAN.split("\n", 1)[1]
    assert read(body, user="1", item="2", time="3").rows == ROWS
    assert read("who,what,when\n" + body, user="1", item="2", time="3").rows == ROWS
    assert read("a x\nb y\n", user="1", item="2", needs_time=False).rows == [("a", "x", 0), ("b", "y", 0)]
    assert read("user,item\na,x\n", user="1", item="2", needs_time=False).rows == [("a", "x", 0)]
    assert len(read("1,guest,cart\n2,member,page\n", user="1", item="3", needs_time=False).rows) == 2
    with pytest.raises(CooccurError, match=r"no header.*--user 1.*--format baskets"):
        read(body)


def test_r_writes_row_names_that_have_no_header(read):
    assert read('"user" "item" "time"\n"1" "a" "x" 5\n"2" "b" "y" 6\n').rows == [("a", "x", 5), ("b", "y", 6)]


def test_iis_logs(read):
    text = "#Version: 1.0\n#Fields: date time c-ip cs-uri-stem\n1970-01-01 00:00:05 10.0.0.1 /a\n"
    assert read(text, user="c-ip", item="cs-uri-stem").rows == [("10.0.0.1", "/a", 5)]


def test_quotes_that_a_backslash_escapes(read):
    assert read('"user";"item";"time"\n"a";"the \\"best\\" tea";"1"\n').sessions == [['the "best" tea']]


def test_headers_of_joined_files_are_not_clicks(read):
    found = read("user,item\r\na,x\r\n\ufeffuser,item\r\nb,item\r\n", needs_time=False)
    assert (found.rows, found.filtered) == ([("a", "x", 0), ("b", "item", 0)], {"repeated_header": 1})


@pytest.mark.parametrize("piece_bytes", [16, 1 << 20])
def test_a_bad_line_costs_no_other(read, piece_bytes):
    lines = [
        b"user,item,time",
        b"a,/x,y,1",
        b'b,"never closed,2',
        b'c,5" screen,3',
        b"d,\xff\xfe,4",
        "é,é,5".encode(),
        b"f",
        b'g,"a ""b"", c",7',
        b"h," + b"x" * 2049 + b",8",
        "ï,1.23457E+11,9".encode(),
    ]
    found = read(b"\n".join(lines), piece_bytes=piece_bytes)
    assert found.rows == [("c", '5" screen', 3), ("é", "é", 5), ("g", 'a "b", c', 7)]
    assert found.lines == {
        "too_many_fields": [2],
        "malformed": [3],
        "bad_encoding": [5],
        "no_item": [7],
        "id_too_long": [9],
        "id_rounded": [10],
    }


@pytest.mark.parametrize("piece_bytes", [9, 1 << 20])
def test_free_text_may_look_like_rows_but_an_id_may_not(read, piece_bytes):
    found = read('user,item,review\na,x,"Good\nred,cheap,light"\nb,y,\n', needs_time=False, piece_bytes=piece_bytes)
    assert (found.sessions, found.rejected) == ([["x"], ["y"]], {})
    found = read('user,item,time\na,"x,1\nb,y,2\nc,5",3\n', piece_bytes=piece_bytes)
    assert (found.sessions, found.lines) == ([["y"], ['5"']], {"malformed": [2]})


def test_quotes_in_tsv_are_often_just_characters(read):
    found = read('user\titem\ttime\na\t"new york" hotels\t1\nb\t"open\t2\nc\tclose"\t3\n')
    assert found.sessions == [['"new york" hotels'], ['"open'], ['close"']]


def test_a_line_over_the_limit_is_passed_over(read):
    found = read(f"user,item,time\na,x,1\nb,{'y' * (17 << 20)},2\nc,z,3\nd,,4\n")
    assert found.rows == [("a", "x", 1), ("c", "z", 3)]
    assert found.lines == {"record_too_large": [3], "no_item": [5]}


@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_csv_module_writes_is_read_back(read, seed):
    rng = random.Random(seed)
    signs = rng.choice(["ab é", 'ab,;"é ', 'abc,"\n'])
    rows = [(f"u{n}", f"<{''.join(rng.choices(signs, k=rng.randrange(4)))}>", n) for n in range(60)]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=rng.choice(",;\t"), quoting=quoting, lineterminator=rng.choice(["\n", "\r\n"]))
    writer.writerows([("user", "item", "time", "note"), *((*row, rng.choice(["", "n"])) for row in rows)])
    assert read(text.getvalue(), piece_bytes=rng.choice([7, 100, 10_000])).rows == rows


def test_polars_and_the_csv_module_agree_on_damaged_lines(read, monkeypatch):
    rng = random.Random(1)
    lines = ["".join(rng.choices(['"', '"', ",", ",", "a", "b", '"c"', " "], k=rng.randrange(9))) for _ in range(2000)]
    text = "user,item\n" + "u,i\n" * 300 + "\n".join(lines)
    either = read(text, needs_time=False, piece_bytes=8)
    monkeypatch.setattr(delimited, "_read_regular", lambda *_: None)
    slowly = read(text, needs_time=False, piece_bytes=8)
    assert (slowly.rows, slowly.rejected) == (either.rows, either.rejected)


def test_the_encoding_can_be_named(read):
    text = "user,item,time\na,ж,1\n".encode("koi8-r")
    assert read(text, encoding="koi8-r").sessions == [["ж"]]
    with pytest.raises(CooccurError, match="BOM"):
        read(CLEAN.encode("utf-16-le"), encoding="utf-16")
    with pytest.raises(CooccurError, match="--encoding takes"):
        read(text, encoding="klingon")


def test_no_codec_gives_a_traceback(read):
    with pytest.raises(CooccurError, match="--encoding takes"):
        read(CLEAN, encoding="idna")
    for codec in pkgutil.iter_modules(encodings.__path__):
        with suppress(CooccurError):
            read(CLEAN, encoding=codec.name)


@pytest.mark.parametrize(
    "text",
    [
        "C536379,D\n536365,85123\n536366,85124\n",
        "guest,milk\n1,milk\n2,tea\n",
        "u1\tbook\nu2\tpen\nmember\tpage\nu3\tx\n",
        "u1,book\nmember,page\nu2,pen\n",
        "u1,a\nu2,b,5\nu3,c,6\n",
        "u1,a,NA\nu2,b,5\nu3,c,6\n",
    ],
)
def test_no_row_of_a_headerless_file_is_lost(read, text):
    found = read(text, user="1", item="2", needs_time=False)
    assert [[user, item] for user, item, _ in found.rows] == [
        line.replace(",", " ").split()[:2] for line in text.splitlines()
    ]
    with pytest.raises(CooccurError):
        read(text, needs_time=False)


@pytest.mark.parametrize("options", [{}, {"user": "1", "item": "2"}, {"user": "user_id", "item": "item"}])
def test_a_header_that_sorting_moved_among_the_rows(read, options):
    with pytest.raises(CooccurError, match="row 3 looks like a header, and the row above it like data"):
        read("al,x\nbo,y\nuser_id,item\nzoe,z\n", needs_time=False, **options)


def test_a_first_row_that_could_be_a_header_or_a_click(read):
    with pytest.raises(CooccurError, match="a header or a click: src, dst"):
        read("src,dst\n1,2\n", user="1", item="2", needs_time=False)
    assert read("src,dst\n1,2\n", user="src", item="dst", needs_time=False).rows == [("1", "2", 0)]
