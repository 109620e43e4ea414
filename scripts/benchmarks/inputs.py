"""Click files and models that several parts use, made once."""

from functools import cache
from pathlib import Path

import polars as pl

from benchmarks.measure import cooccur
from benchmarks.workload import make_clicks


def write(frame: pl.DataFrame, path: Path) -> Path:
    {".csv": frame.write_csv, ".jsonl": frame.write_ndjson, ".parquet": frame.write_parquet}[path.suffix](path)
    return path


class Inputs:
    def __init__(self, scratch: Path, large: int) -> None:
        self.scratch, self.large, self.small = scratch, large, large // 10
        self.frame = cache(make_clicks)

    def file(self, clicks: int, kind: str = "csv") -> Path:
        path = self.scratch / f"clicks-{clicks}.{kind}"
        return path if path.exists() else write(self.frame(clicks), path)

    def model(self, clicks: int) -> Path:
        """Not to be changed."""
        if not (state := self.scratch / f"model-{clicks}").exists():
            cooccur("replay", self.file(clicks), "--state", state)
        return state
