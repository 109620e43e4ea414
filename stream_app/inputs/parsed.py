"""What reading one batch of input gives."""

from typing import NamedTuple

from stream_app.core.clicks import Clicks
from stream_app.inputs.tally import Tally


class Parsed(NamedTuple):
    clicks: Clicks
    tally: Tally
    labels: dict[str, str]  # item -> title, where the format has titles
    progress: int  # the bytes of input that this batch used up, out of `Logs.size`
