"""Access logs of Apache and nginx, in the Common and Combined Log Formats."""

import re
from typing import ClassVar

import numpy as np

from stream_app.core.access_lines import FIELDS, find_fields
from stream_app.core.cells import NEWLINE, gather
from stream_app.inputs.layout import LineLayout
from stream_app.inputs.mapping import Mapping
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.records import Column, Records, judge
from stream_app.inputs.tally import Verdict
from stream_app.inputs.text import Piece, Text

LINE = re.compile(r'\S[ \t]+\[\d[^\]]{9,40}\][ \t]+(?:"|[A-Z]+[ \t])')

_ASSET_ENDINGS = (
    "css js mjs map png jpe?g gif svg ico webp avif bmp xbm tiff? woff2? ttf otf eot "
    "mp3 mp4 m4[asv] webm ogg wav mpe?g mov swf m3u8 wasm webmanifest json xml rss atom"
)
_ASSET = rf"(?i)^[^?#]*(?:\.(?:{'|'.join(_ASSET_ENDINGS.split())})|/robots\.txt)(?:[?#;]|$)"
# CUBOT makes phones.
_BOT = (
    r"(?i)(?:^|[^u]|[^c]u)bot|crawl|spider|slurp|scrap|archiver|fetcher|feed|monitor|headless|preview|probe|healthcheck"
    r"|externalhit|pingdom|https?://|^(?:curl|wget|python|java|go-http|libwww|apache-http|ruby|php)"
)


class AccessLog(LineLayout):
    defaults: ClassVar = {"user": "login,client", "item": "url", "time": "time"}
    bulk = 2

    def __init__(self, text: Text, options: ReadOptions) -> None:
        super().__init__(text, options)
        self.fields = list(FIELDS)
        self.description = f"access-log ({'all requests' if options.all_requests else 'successful pages, no bots'})"

    def cut(self, piece: Piece, mapping: Mapping) -> Records:
        data = np.frombuffer(piece.text, np.uint8)
        ends = np.flatnonzero(data == NEWLINE)
        spans, whole = find_fields(data, ends)
        wanted = {*mapping.fields, *(() if self.options.all_requests else ("method", "url", "status", "agent"))}
        columns = {name: Column(gather(data, *spans[FIELDS.index(name)])) for name in wanted}

        verdicts = np.zeros(len(ends), np.uint8)
        for line in np.flatnonzero(~whole).tolist():
            is_blank = not piece.text[ends[line - 1] if line else 0 : ends[line]].strip()
            verdicts[line] = Verdict.BLANK if is_blank else Verdict.MALFORMED
        if not self.options.all_requests:
            from stream_app.inputs.patterns import matches

            columns["url"] = columns["url"].distinct()
            # 304 is a page that the browser already had.
            is_success = (data[spans[FIELDS.index("status"), 0]] == ord("2")) | columns["status"].equals("304")
            judge(verdicts, ~is_success, Verdict.FAILED_REQUEST)
            judge(verdicts, ~columns["method"].equals("GET") | matches(columns["url"], _ASSET), Verdict.NOT_A_PAGE)
            judge(verdicts, matches(columns["agent"], _BOT), Verdict.BOT)
        return Records(columns, verdicts, self.places(piece))
