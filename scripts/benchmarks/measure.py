"""Whole processes, timed from outside."""

import json
import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from threading import Thread
from typing import Any, NamedTuple

import psutil

TOTALS = ("sessions", "items", "pairs", "cooccurrences")


class Run(NamedTuple):
    seconds: float
    peak: int  # bytes resident
    output: str = ""

    def __str__(self) -> str:
        return f"{self.seconds:6.2f} s {self.peak / 1e6:6,.0f} MB"


def peak_memory(pid: int) -> int:
    """Of a running process and its children, as Linux recorded it."""
    total = 0
    with suppress(psutil.Error, OSError):
        for process in (parent := psutil.Process(pid), *parent.children(recursive=True)):
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            total += sum(1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
    return total


def timed(*command: object) -> Run:
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        started, peaks = time.perf_counter(), [0]
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)

        # Not getrusage: a child's figure starts from this process's own size.
        def watch() -> None:
            while process.returncode is None:
                peaks.append(peak_memory(process.pid))
                time.sleep(0.1)

        Thread(target=watch, daemon=True).start()
        process.wait()
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{shlex.join(map(str, command))} failed:\n{output.read()}{errors.read()}")
        return Run(seconds, max(peaks), output.read())


def in_turn(*rivals: Callable[[], Run], runs: int = 3) -> list[Run]:
    """Each one's median time and highest peak. They take turns, so that drift in the machine hits all alike."""
    rounds = [[rival() for rival in rivals] for _ in range(runs)]
    return [
        Run(median(run.seconds for run in some), max(run.peak for run in some), some[-1].output)
        for some in zip(*rounds, strict=True)
    ]


def cooccur(*arguments: object) -> Run:
    return timed(sys.executable, "-m", "stream_app", *arguments)


def recount(clicks: Path, *options: object) -> Run:
    return timed(sys.executable, Path(__file__).with_name("recount.py"), clicks, *options)


def check_totals(status: dict[str, Any], recounted: Run) -> None:
    ours, theirs = ({name: totals[name] for name in TOTALS} for totals in (status, json.loads(recounted.output)))
    if ours != theirs:
        sys.exit(f"WRONG: cooccur has {ours}, and the recount {theirs}")


def check_rows(clicks: Path, scratch: Path, *where: object) -> None:
    cooccur("export", "--out", scratch / "export.parquet", *where)
    recount(clicks, "--compare", scratch / "export.parquet")  # It fails if a row differs.
    (scratch / "export.parquet").unlink()
    print("  no row differs from the recount", flush=True)


def compare(what: str, ours: Run, peer: str, theirs: Run) -> None:
    ratios = f"{theirs.seconds / ours.seconds:5.1f}x as fast, in {ours.peak / theirs.peak:.2f} of the memory"
    print(f"{what:<42} {ours} | {peer} {theirs} | {ratios}", flush=True)


def short(number: int) -> str:
    return f"{number / 1e6:g}M" if number >= 10**6 else f"{number:,}"
