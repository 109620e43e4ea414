"""Time cooccur beside its peers, in one run, and check its counts against a recount by DuckDB."""

import argparse
import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import batch, formats, live, mining, serving, views
from benchmarks.inputs import Inputs
from stream_app.engine.warm_up import warm_up

PARTS = ("replay", "live", "queries", "views", "formats", "mining", "commands", "workloads", "partitions", "scale")

parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
parser.add_argument("--clicks", type=int, default=10_000_000, help="the large size; the others follow from it")
parser.add_argument(
    "--flink",
    metavar="COMMAND",
    help="a live peer: COMMAND BROKER TOPIC COOCCURRENCES must count the topic and print the seconds that it took",
)
parser.add_argument("--baskets", type=Path, help="a FIMI file to mine too")
parser.add_argument("--scratch", type=Path, help="where to put about 15 GB of temporary files")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"there is no part {unknown.pop()}")

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
warm_up()
with TemporaryDirectory(prefix="cooccur-bench-", dir=arguments.scratch) as scratch:
    inputs = Inputs(Path(scratch), arguments.clicks)
    runs = {
        "replay": lambda: batch.replay(inputs),
        "live": lambda: live.backlog(inputs, arguments.flink),
        "queries": lambda: serving.queries(inputs),
        "views": lambda: views.run(inputs),
        "formats": lambda: formats.run(inputs.scratch),
        "mining": lambda: mining.run(inputs.scratch, arguments.baskets),
        "commands": lambda: batch.commands(inputs),
        "workloads": lambda: batch.workloads(inputs),
        "partitions": lambda: live.partitions(inputs),
        "scale": lambda: batch.scale(inputs),
    }
    for part in arguments.parts or PARTS:
        print(f"\n## {part}", flush=True)
        runs[part]()
