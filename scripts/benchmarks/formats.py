"""Whole-process `cooccur replay` of the same clicks in each format, at two sizes."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from benchmarks.workload import make_clicks

SIZES = (1_000_000, 10_000_000)
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36"
GAP_MS = 30 * 60 * 1000
MOMENT = pl.from_epoch("time", "ms")


def write_lines(frame: pl.DataFrame, line: pl.Expr, path: Path) -> None:
    frame.lazy().select(line).sink_csv(path, include_header=False, quote_style="never")


def sessions(clicks: pl.DataFrame) -> pl.DataFrame:
    """For formats without times: a row for each session that the clicks make."""
    starts = ((pl.col("user") != pl.col("user").shift()) | (pl.col("time").diff() > GAP_MS)).fill_null(True)
    return clicks.sort("user", "time").group_by(session=starts.cum_sum(), maintain_order=True).agg("item")


def write_access_log(clicks: pl.DataFrame, path: Path) -> None:
    pattern = f'{{}} - - [{{}} +0000] "GET {{}} HTTP/1.1" 200 5120 "https://shop.example/" "{AGENT}"'
    write_lines(clicks, pl.format(pattern, "user", MOMENT.dt.strftime("%d/%b/%Y:%H:%M:%S"), "item"), path)


def write_user_items(clicks: pl.DataFrame, path: Path) -> None:
    write_lines(sessions(clicks), pl.format("s{}\t{}=1", "session", pl.col("item").list.join("=1\t")), path)


# Each format's writer and flags. CSV comes first, as the others are compared with it.
FORMATS: dict[str, tuple[Callable[[pl.DataFrame, Path], object], Sequence[str]]] = {
    "csv": (pl.DataFrame.write_csv, ()),
    "csv, gzip": (lambda clicks, path: clicks.write_csv(path, compression="gzip", check_extension=False), ()),
    "csv, quoted, ISO times": (
        lambda clicks, path: clicks.with_columns(MOMENT).write_csv(path, quote_style="always"),
        (),
    ),
    "parquet": (pl.DataFrame.write_parquet, ()),
    "json lines": (pl.DataFrame.write_ndjson, ()),
    "json array": (pl.DataFrame.write_json, ()),
    "access log": (write_access_log, ()),
    "baskets": (
        lambda clicks, path: write_lines(sessions(clicks), pl.col("item").list.join(","), path),
        ("--format", "baskets"),
    ),
    "user-items": (write_user_items, ()),
}


def time_replay(path: Path, flags: Sequence[str], state: Path, clicks: int) -> float:
    command = [sys.executable, "-m", "stream_app", "replay", str(path), "--state", str(state), *flags]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    shutil.rmtree(state, ignore_errors=True)
    if done.returncode or f"accepted {clicks:,} " not in done.stdout:
        raise RuntimeError(f"replay did not accept every click:\n{done.stdout}{done.stderr}")
    return seconds


def run(scratch: Path, sizes: Sequence[int] = SIZES) -> None:
    """Each figure is the better of two runs, since the first may compile kernels or wait for the disk."""
    path, state = scratch / "format-input", scratch / "format-state"
    print("| format | clicks | MB | seconds | times CSV |\n|---|--:|--:|--:|--:|")
    for size in sizes:
        clicks, seconds = make_clicks(size), {}
        for name, (write, flags) in FORMATS.items():
            write(clicks, path)
            seconds[name] = min(time_replay(path, flags, state, size) for _ in range(2))
            megabytes, ratio = path.stat().st_size / 1e6, seconds[name] / seconds["csv"]
            print(f"| {name} | {size:,} | {megabytes:,.0f} | {seconds[name]:.2f} | {ratio:.1f} |", flush=True)
            path.unlink()
