import csv
import json
import math
import os
import threading
from itertools import cycle
from pathlib import Path

import polars as pl
import pytest

from stream_app.errors import CooccurError, Unavailable
from stream_app.outputs.tables import check_format, write_table

SCHEMA = {"item": pl.String, "other": pl.String, "count": pl.Int64, "share": pl.Float64}


def pairs(*rows):
    return pl.DataFrame(list(rows), schema=SCHEMA, orient="row")


FRAMES = [
    pairs(),
    pairs(("b", "c", 3, 0.75), ("b", "a", 1, 0.25), ("a", "b", 1, 1.0)),
    pairs(),
    pairs(("c", "b", 3, 1.0)),
]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_frames_become_one_table(tmp_path, suffix):
    out = tmp_path / f"pairs.{suffix}"
    assert write_table(iter(FRAMES), out, None, False) == (4, 0)
    read = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}[suffix]
    assert read(out).equals(pl.concat(FRAMES))
    assert list(tmp_path.iterdir()) == [out]


def test_an_empty_model_still_has_columns(tmp_path):
    write_table([pairs()], tmp_path / "a.csv", None, False)
    write_table([pairs()], tmp_path / "a.parquet", None, False)
    assert (tmp_path / "a.csv").read_text() == "item,other,count,share\n"
    assert pl.read_parquet(tmp_path / "a.parquet").schema == pl.Schema(SCHEMA)


def test_shares_and_neighbours(capsysbinary):
    assert write_table(FRAMES, None, "shares", False).rows == 4
    assert capsysbinary.readouterr().out == b"b\tc=0.75\ta=0.25\na\tb=1.0\nc\tb=1.0\n"
    assert write_table([*FRAMES, pairs(("d", "f", 1, 0.5), ("d", "e", 1, 0.5))], None, "neighbours", False).rows == 4
    assert capsysbinary.readouterr().out == b"b\tc\na\tb\nd\tf,e\n"


def test_separators_in_items_are_escaped_and_counted(capsys):
    frame = pairs(("a\tb", "x,y=1", 1, 0.5), ("a\tb", "z\n\\", 1, 0.5))
    assert write_table([frame], None, "shares", False).cells_changed == 3
    assert capsys.readouterr().out == "a\\tb\tx,y=1=0.5\tz\\n\\\\=0.5\n"
    assert write_table([frame], None, "neighbours", False).cells_changed == 4
    assert capsys.readouterr().out == "a\\tb\tx\\,y=1,z\\n\\\\\n"


def test_csv_text_cannot_run_as_a_formula(tmp_path):
    risky, safe = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1"], ["-5", "a=b", 'say "hi", ok', "007"]
    frame = pl.DataFrame({"item": risky + safe, "llr": -1.5})

    def items(verbatim):
        written = write_table([frame], tmp_path / "a.csv", None, verbatim)
        with (tmp_path / "a.csv").open(newline="") as file:
            rows = list(csv.DictReader(file))
        assert {row["llr"] for row in rows} == {"-1.5"}
        return [row["item"] for row in rows], written.cells_changed

    assert items(False) == ([f"'{text}" for text in risky] + safe, len(risky))
    assert items(True) == (risky + safe, 0)
    assert write_table([frame], tmp_path / "a.jsonl", None, False).cells_changed == 0
    assert pl.read_ndjson(tmp_path / "a.jsonl")["item"].to_list() == risky + safe


def test_lists_and_undefined_scores(capsys):
    frame = pl.DataFrame({"if": [["a,b", "=c"], []], "conviction": [math.inf, 2.0], "phi": [math.nan, None]})
    write_table([frame], None, "jsonl", False)
    assert json.loads(capsys.readouterr().out.splitlines()[0]) == {"if": ["a,b", "=c"], "conviction": None, "phi": None}
    write_table([frame], None, "csv", False)
    rows = list(csv.reader(capsys.readouterr().out.splitlines()))
    assert rows[1:] == [['["a,b","=c"]', "", ""], ["[]", "2.0", ""]]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_failed_export_leaves_the_old_file(tmp_path, name):
    def failing():
        yield from FRAMES
        raise Unavailable("a partition is moving")

    (out := tmp_path / name).write_text("old")
    with pytest.raises(Unavailable, match="a partition is moving"):
        write_table(failing(), out, None, False)
    assert out.read_text() == "old"
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("stop", [KeyboardInterrupt, SystemExit])
def test_an_interrupted_parquet_export_leaves_nothing(tmp_path, capfd, stop):
    def interrupted():
        yield from FRAMES
        assert threading.current_thread() is threading.main_thread()  # the only one that signals reach
        raise stop

    with pytest.raises(stop):
        write_table(interrupted(), tmp_path / "a.parquet", None, False)
    assert (list(tmp_path.iterdir()), capfd.readouterr().err) == ([], "")


def test_a_full_disk_ends_a_parquet_export():
    with pytest.raises(CooccurError, match="No space"):
        write_table(cycle([pl.DataFrame({"count": range(200_000)})]), Path("/dev/full"), "parquet", False)


def test_replacing_keeps_a_link_and_the_permissions(tmp_path):
    (real := tmp_path / "real.csv").write_text("old")
    real.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(real)
    write_table(FRAMES, link, None, False)
    assert link.is_symlink()
    assert real.read_text().startswith("item,")
    assert real.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reading = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_table(FRAMES, pipe, "neighbours", False)
    assert os.read(reading, 100) == b"b\tc\na\tb\n"
    os.close(reading)


def test_a_bad_target_is_refused_early(tmp_path):
    assert check_format(tmp_path / "A.CSV", None) == "csv"
    assert check_format(tmp_path / "a.txt", "shares") == "shares"
    for out, cause in (
        (tmp_path / "a.txt", "give --format"),
        (tmp_path / "no/a.csv", "no directory"),
        (tmp_path, "is a dir"),
    ):
        with pytest.raises(CooccurError, match=cause):
            check_format(out, None)
