"""The embedded engine through the CLI, beside DuckDB."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.inputs import Inputs, write
from benchmarks.measure import Run, check_rows, check_totals, compare, cooccur, in_turn, recount, short
from benchmarks.workload import MONTH_MS, START_MS, make_clicks

DAY_MS = 86_400_000


def _replay(inputs: Inputs, clicks: Path, *flags: object, onto: Path | None = None) -> Run:
    shutil.rmtree(state := inputs.scratch / "state", ignore_errors=True)
    if onto:
        shutil.copytree(onto, state)
    os.sync()
    return cooccur("replay", clicks, "--state", state, *flags)


def _duckdb(inputs: Inputs, clicks: Path) -> Run:
    (database := inputs.scratch / "recount.duckdb").unlink(missing_ok=True)
    os.sync()
    return recount(clicks, "--db", database)


def _status(inputs: Inputs) -> dict[str, int]:
    return json.loads(cooccur("status", "--json", "--state", inputs.scratch / "state").output)


def _beside_duckdb(inputs: Inputs, what: str, clicks: Path, runs: int = 3) -> None:
    ours, theirs = in_turn(partial(_replay, inputs, clicks), partial(_duckdb, inputs, clicks), runs=runs)
    check_totals(_status(inputs), theirs)
    compare(what, ours, "DuckDB", theirs)


def replay(inputs: Inputs) -> None:
    _beside_duckdb(inputs, f"{short(inputs.small)} clicks, csv", inputs.file(inputs.small), runs=7)
    for kind in "jsonl", "parquet", "csv":
        _beside_duckdb(inputs, f"{short(inputs.large)} clicks, {kind}", inputs.file(inputs.large, kind))
    check_rows(inputs.file(inputs.large), inputs.scratch, "--state", inputs.scratch / "state")
    status = _status(inputs)
    print(
        f"  {status['state_bytes'] / 1e6:,.0f} MB of state, {status['sessions']:,} sessions, {status['pairs']:,} pairs"
    )

    # The next day of the same shop: the same users and items come back.
    month = inputs.frame(inputs.large)
    day = month.filter(pl.col("time") < START_MS + DAY_MS).with_columns(pl.col("time") + MONTH_MS)
    both = write(pl.concat([month, day]), inputs.scratch / "both.csv")
    adding = partial(_replay, inputs, write(day, inputs.scratch / "day.csv"), onto=inputs.model(inputs.large))
    ours, theirs = in_turn(adding, partial(_duckdb, inputs, both))
    check_totals(_status(inputs), theirs)
    compare(f"a day ({len(day):,} clicks) added", ours, "DuckDB", theirs)


def workloads(inputs: Inputs) -> None:
    clicks, usual = inputs.large, inputs.frame(inputs.large)
    url = pl.format("https://shop.example/en-gb/catalogue/home-and-garden{}/details?colour=green&size=large", "item")
    wide = {f"field_{number}": pl.format("value {} of an event", pl.col("time") % 1000) for number in range(12)}
    variants = {
        "another seed": (lambda: make_clicks(clicks, seed=7), "csv"),
        "2,000,000 items": (lambda: make_clicks(clicks, items=2_000_000), "csv"),
        "2,000 items": (lambda: make_clicks(clicks, items=2000), "csv"),
        f"visits of 20 ({short(clicks // 5)} clicks)": (lambda: make_clicks(clicks // 5, length=20), "csv"),
        "shuffled": (lambda: usual.sample(fraction=1, shuffle=True, seed=1), "csv"),
        "long URLs as items": (lambda: usual.with_columns(item=url), "csv"),
        f"15-field JSON events ({short(clicks // 5)} clicks)": (
            lambda: usual[: clicks // 5].with_columns(**wide),
            "jsonl",
        ),
    }
    for what, (make, kind) in variants.items():
        _beside_duckdb(inputs, what, write(make(), inputs.scratch / f"variant.{kind}"), runs=1)


def scale(inputs: Inputs) -> None:
    """Ten large files, each with its own seed and users, in one model."""
    (parts := inputs.scratch / "parts").mkdir()
    for part in range(10):
        frame = make_clicks(inputs.large, seed=part + 1).with_columns(user=pl.format(f"{part}{{}}", "user"))
        write(frame, parts / f"{part}.csv")
    one, ten = (_replay(inputs, clicks, "--memory", "2GB") for clicks in (parts / "0.csv", parts))
    print(f"{short(inputs.large)} clicks with --memory 2GB: {one}")
    print(f"{short(10 * inputs.large)} clicks with --memory 2GB: {ten} | {ten.seconds / one.seconds:.1f}x the time")
    status = _status(inputs)
    print(
        f"  {status['state_bytes'] / 1e6:,.0f} MB of state, {status['sessions']:,} sessions, {status['pairs']:,} pairs"
    )
    # No user is in two files, so their recounts add up.
    recounts = [json.loads(recount(file).output) for file in parts.iterdir()]
    for total in "sessions", "cooccurrences":
        assert status[total] == sum(part[total] for part in recounts), f"WRONG: {total}"
    print(f"  totals equal the recounts; {cooccur('verify', '--state', inputs.scratch / 'state').output.strip()}")
    print(f"{short(inputs.large)} clicks with --memory 600MB: {_replay(inputs, parts / '0.csv', '--memory', '600MB')}")
    shutil.rmtree(parts)


def commands(inputs: Inputs) -> None:
    sizes, out = (1000, inputs.large), inputs.scratch / "out"
    print(f"{'':<44}{''.join(f'{short(size)} clicks'.rjust(20) for size in sizes)}")
    for command in (
        "top /p/0",
        "top",
        "top --by llr",
        "status",
        "recommend /p/0 /p/1",
        "rules --min-support 0.002 --min-confidence 0.3",
        "sessions u1",
        f"export --top 20 --out {out}.parquet",
        f"export --out {out}.parquet",
        f"export --out {out}.csv",
        f"backup --out {out}.backup",
        "verify",
    ):
        if command.startswith("rules"):
            command += " --max-length 2"
        runs = 1 if "--out" in command else 3
        times = in_turn(
            *(partial(cooccur, *command.split(), "--state", inputs.model(size)) for size in sizes), runs=runs
        )
        print(f"{command.replace(str(out), 'x')[:43]:<44}{''.join(str(run).rjust(20) for run in times)}", flush=True)
    Path(f"{out}.csv").unlink()
    for name in "inspect", "evaluate":
        print(f"{name:<44}{''.join(str(cooccur(name, inputs.file(size))).rjust(20) for size in sizes)}", flush=True)
    restored = inputs.scratch / "restored"
    print(f"{'restore':<64}{cooccur('restore', f'{out}.backup', '--state', restored)!s:>20}")
    print(f"{'forget u1':<64}{cooccur('forget', 'u1', '--state', restored)!s:>20}")
    print(f"{'--help':<44}{in_turn(partial(cooccur, '--help'))[0].seconds:8.2f} s")
