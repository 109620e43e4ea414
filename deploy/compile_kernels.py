"""Compile the kernels while the image is built, so that no worker has to when it starts or is first asked for rules."""

from pathlib import Path
from tempfile import TemporaryDirectory

from stream_app.engine.demo import FIRST_QUESTION, Shop
from stream_app.engine.embedded import Embedded
from stream_app.engine.source import Local
from stream_app.engine.warm_up import warm_up
from stream_app.settings import Wanted

warm_up()
with TemporaryDirectory() as scratch, Embedded.open(Path(scratch), Wanted()) as model, Shop(model).trading():
    source = Local(model)
    source.query("pairs")
    source.query("items", q=FIRST_QUESTION)
    source.query("rules", min_support=0.01)
    source.query("forget", users=["visitor-1"])
    source.query("verify")
    for name in "export", "backup":
        list(source.pages(name))
