import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from stream_app.errors import CooccurError
from stream_app.inputs.sources import zstd

HEADER = b"user,item,time\n"


def clicks(user):
    return HEADER + f"{user},x,1\n".encode()


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def users(found):
    return "".join(user for user, _, _ in found.rows)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_compressed_files_and_their_later_frames(read, compress):
    found = read(compress(clicks("a")) + compress(b"b,y,2\n"))
    assert (users(found), found.left) == ("ab", 0)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_a_cut_short_download_is_an_error(read, compress):
    whole = compress(HEADER + b"".join(b"%d,%d,1\n" % (n, n * n) for n in range(60_000)))
    with pytest.raises(CooccurError, match="file0: cannot be read"):
        read(whole[:-100])


def test_zip_members(read):
    members = {"a.csv": clicks("a"), "in/b.csv.gz": gzip.compress(clicks("b")), "__MACOSX/._a": b"\0", "README": b"Hi"}
    assert users(read(zipped(**members))) == "ab"


def test_directories_and_globs(read, write, tmp_path):
    for name, content in {
        "b.csv": clicks("b"),
        "day=1/a.csv": clicks("a"),
        "_SUCCESS": b"",
        ".x": b"?",
        "new.log": b"",
    }.items():
        write(content, f"logs/{name}")
    found = read(tmp_path / "logs")
    assert users(found) == "ba"
    assert "b.csv and 1 more: csv" in found.said
    assert users(read(tmp_path / "logs/**/a.*")) == "a"
    with pytest.raises(CooccurError, match="there is no file"):
        read(tmp_path / "logs/*.json")


def test_standard_input(read, monkeypatch):
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(gzip.compress(clicks("a")))))
    found = read(Path("-"))
    assert users(found) == "a"
    assert found.said.startswith("standard input")


def test_files_that_are_not_read_are_named(read):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    for content, kind in (tar.getvalue(), "a tar archive"), (b"Obj\x01", "Avro"), (bytes(range(256)) * 9, "text"):
        with pytest.raises(CooccurError, match=kind):
            read(content)
