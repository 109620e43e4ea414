import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from stream_app import Model
from stream_app.core.clicks import Clicks
from stream_app.engine.embedded import Embedded
from stream_app.errors import CooccurError

ORDERS = {"order": [1, 1, 2, 2, 2, 3, 4, 4], "product": [7, 8, 7, 8, 9, 9, 7, 8]}
FIELDS = {"user": "order", "item": "product"}


@pytest.mark.parametrize("library", [pd, pl])
def test_add_a_frame_and_ask(tmp_path, library):
    model = Model(tmp_path / "shop", session_gap="none")
    assert model.add(library.DataFrame(ORDERS), **FIELDS).accepted == 8
    assert [(row["item"], row["count"]) for row in model.top(np.int64(7), np.int64(5))] == [("8", 3), ("9", 1)]
    assert model.top(7.0) == model.top("7")
    assert [(row["item"], row["other"]) for row in model.top(k=1)] == [("7", "8")]
    assert [row["item"] for row in model.recommend(7)] == ["8"]
    assert model.recommend(library.Series([7]), exclude="8") == []
    assert model.itemsets(0.75, with_item=8) == [
        {"items": ["7", "8"], "count": 3, "support": 0.75},
        {"items": ["8"], "count": 3, "support": 0.75},
    ]
    assert [(rule["if"], rule["then"]) for rule in model.rules(0.5, 1, k=1)] == [(["7"], ["8"])]
    assert (model.status()["sessions"], model.labels(7)) == (4, {})


def test_adding_again_extends_the_model_and_repeats_change_nothing(tmp_path):
    frame = pl.DataFrame(ORDERS)
    with Model(tmp_path, session_gap="none") as model:
        model.add(frame, **FIELDS, where="order=1")
        assert model.top(7)[0]["count"] == 1
        Model(tmp_path).add(frame, **FIELDS)
        assert model.top(7)[0]["count"] == 3


def test_it_reads_beside_a_writer_and_cannot_add(tmp_path):
    model = Model(tmp_path, session_gap="none")
    model.add(pl.DataFrame(ORDERS), **FIELDS)
    with Embedded.open(tmp_path) as server:
        for count in range(4, 8):
            server.submit([Clicks.of([(f"u{count}", "7", 0), (f"u{count}", "8", 0)])])
            assert model.top(7)[0]["count"] == count
        with pytest.raises(CooccurError, match="written by another process"):
            model.add(pl.DataFrame(ORDERS), **FIELDS)


def test_mistakes_are_named_and_create_nothing(tmp_path):
    path = tmp_path / "shop"
    with pytest.raises(CooccurError, match="holds no model"):
        Model(path).top("a")
    with pytest.raises(CooccurError, match="time"):
        Model(path).add(pl.DataFrame(ORDERS), **FIELDS)
    with pytest.raises(CooccurError, match="customer"):
        Model(path).add(pl.DataFrame(ORDERS), customer="order")
    assert not path.exists()
    Model(path, session_gap="none").add(pl.DataFrame(ORDERS), **FIELDS)
    with pytest.raises(CooccurError, match="cannot change"):
        Model(path, session_gap="5m")


def test_the_package_imports_the_model_only_when_asked():
    check = (
        "import sys, stream_app.cli.mining, stream_app.cli.evaluate; assert not {'numpy', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", check], check=True)


@pytest.mark.parametrize("settings", [{"session_gap": 0}, {"keep": 90}, {"max_session_items": 1e3}])
def test_a_setting_of_the_wrong_type_is_refused(tmp_path, settings):
    with pytest.raises(CooccurError, match=next(iter(settings))):
        Model(tmp_path / "model", **settings)
