"""A server's log, on stderr."""

import json
import logging
from datetime import UTC, datetime

from stream_app.cli.printing import plain

# These log thousands of errors while a broker is down. What matters reaches the log through cooccur's own lines.
_NOISY = ("aiokafka", "kafka", "faust", "mode")


class LineFormatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        entry = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(entry)
        return f"{time} {entry['level']:<7} {plain(entry['message'])}\n{entry.get('exception', '')}".rstrip()


def start_logging(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(log_format == "json"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("stream_app").setLevel(logging.INFO)
    # aiohttp quotes a malformed request, which can name a user.
    for name in (*_NOISY, "aiohttp.server"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
