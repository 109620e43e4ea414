from itertools import count
from types import SimpleNamespace

import pytest

from stream_app.inputs import plans
from stream_app.inputs.logs import Logs
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.parsed import Parsed


@pytest.fixture
def write(tmp_path):
    numbers = count()

    def write(content, name=None):
        path = tmp_path / (name or f"file{next(numbers)}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write, monkeypatch):
    """Reads contents or paths as `replay` does. Times come back in seconds."""

    def read(*files, needs_time=True, piece_bytes=plans.PIECE_BYTES, **options):
        monkeypatch.setattr(plans, "PIECE_BYTES", piece_bytes)
        paths = [str(write(file) if isinstance(file, str | bytes) else file) for file in files]
        logs = Logs(paths, ReadOptions(**options))
        needs_time = needs_time and not logs.timeless
        said = "\n".join(logs.check(needs_time))
        parsed = Parsed.concat(list(logs.read(needs_time)))
        tally = parsed.tally
        assert tally.read == tally.accepted + sum(tally.filtered.values()) + sum(tally.rejected.values())
        assert tally.accepted == len(parsed.clicks)
        rows = [(user, item, time / 10**9) for user, item, time in parsed.clicks.rows()]
        sessions = {}
        for user, item, _ in rows:
            sessions.setdefault(user, []).append(item)
        return SimpleNamespace(
            rows=rows,
            sessions=list(sessions.values()),
            filtered=tally.filtered,
            rejected=tally.rejected,
            lines={why: [int(at.split(":")[-1].split()[-1]) for at in places] for why, places in tally.places.items()},
            labels=parsed.labels,
            said=said,
            left=logs.size - parsed.progress,
        )

    return read
