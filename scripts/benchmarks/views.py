"""Each view over HTTP and a small batch of clicks, one request at a time, on a small model and a large one."""

import shutil
import time
from contextlib import closing
from http.client import HTTPConnection
from statistics import median

from benchmarks.inputs import Inputs
from benchmarks.measure import short
from benchmarks.workload import MONTH_MS
from tests.cluster import Server, as_json, eventually

_NEIGHBOURS, _SESSION_ITEMS = 200_000, 20
# `n` differs from one request to the next, so that no reply has been kept.
_VIEWS = (
    "top?item=/p/0&k=1{n}",
    "pair?item=/p/0&other=/p/1{n}",
    "recommend?item=/p/0&item=/p/1",
    "items",
    "items?q=123",
    "pairs",
    "pairs?by=llr",
    "rules?min_support=0.01",
    "sessions?user=u1",
    "status",
)


def run(inputs: Inputs) -> None:
    sizes = 1000, inputs.large
    columns = [_milliseconds(inputs, size) for size in sizes]
    print(f"{'median ms':<44}{''.join(f'{short(size)} clicks'.rjust(14) for size in sizes)}")
    for row in columns[0]:
        print(f"{row:<44}{''.join(f'{column[row]:14.1f}' for column in columns)}", flush=True)


def _milliseconds(inputs: Inputs, clicks: int) -> dict[str, float]:
    shutil.copytree(inputs.model(clicks), state := inputs.scratch / f"viewed-{clicks}")
    server = Server("serve", state).start()
    try:
        eventually(server.status)
        with closing(HTTPConnection("127.0.0.1", server.port)) as connection:

            def ask(view: str, lines: list[bytes] | None = None) -> float:
                body, started = lines and b"\n".join(lines), time.perf_counter()
                connection.request("POST" if body else "GET", f"/v1/{view}", body)
                reply = connection.getresponse()
                assert reply.read() and reply.status == 200, view
                return 1000 * (time.perf_counter() - started)

            def typical(view: str) -> float:
                return median(ask(view.format(n=n)) for n in range(9))

            times = {view: typical(view) for view in _VIEWS}
            frame = inputs.frame(inputs.large)[:101_000]
            later = [as_json((user, item, at + MONTH_MS)) for user, item, at in frame.iter_rows()]
            for size, first in (10, 0), (1000, 1000):
                batches = (later[start : start + size] for start in range(first, first + 100 * size, size))
                times[f"POST {size:,} clicks"] = median(ask("clicks", batch) for batch in batches)
            ask("clicks", _best_seller())
            times[f"top of an item with {_NEIGHBOURS:,} neighbours"] = typical("top?item=best&by=llr&k=1{n}")
            return times
    finally:
        server.stop()


def _best_seller() -> list[bytes]:
    sessions = [(f"fan-{other // _SESSION_ITEMS}", f"/p/{other}") for other in range(_NEIGHBOURS)]
    sessions += [(fan, "best") for fan, _ in sessions[::_SESSION_ITEMS]]
    return [as_json((user, item, 1)) for user, item in sessions]
