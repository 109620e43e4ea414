"""Which format a file has."""

from stream_app.inputs.delimited import Delimited
from stream_app.inputs.json_files import JsonLines
from stream_app.inputs.layout import Layout
from stream_app.inputs.options import ReadOptions
from stream_app.inputs.sources import Source
from stream_app.inputs.text import HEAD_BYTES, Text


def open_layout(source: Source, options: ReadOptions) -> Layout | None:
    with source.open() as (content, _):
        start = content.read(HEAD_BYTES)
    if start.startswith(b"PAR1"):
        from stream_app.inputs.frames import Parquet

        return Parquet(source, options)
    text = Text(source, start, options.encoding)
    if not (head := text.head().strip()):
        return None
    return JsonLines(text, options) if head.startswith("{") else Delimited(text, options)
