import pytest

from stream_app.errors import CooccurError
from stream_app.inputs.catalogs import read_catalog, read_item_list

ENTRIES = [{"item": "007", "label": "Thé, vert", "category": "tea"}, {"item": "7", "label": "Jam", "category": ""}]


@pytest.mark.parametrize(
    "content",
    [
        'item,label,category\n007,"Thé, vert",tea\n7.0, Jam ,NA\n,,\n',
        "Our range\nID;Category;Title;Description\n007;tea;Thé, vert;-\n7;;Old;-\n7;;Jam;-\n".encode("utf-16"),
        '[{"sku": "007", "name": "Thé, vert", "category": "tea"}, {"sku": 7, "name": "Jam"}]',
    ],
)
def test_catalogs(write, content):
    assert read_catalog(write(content)) == ENTRIES


def test_named_fields(write):
    assert read_catalog(write("code,text\nx,Jam\n"), item="code", label="text") == [
        {"item": "x", "label": "Jam", "category": ""}
    ]
    assert read_catalog(write("7::Jam::food\n"), "1", "2", "3") == [{"item": "7", "label": "Jam", "category": "food"}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,sku,title\n1,2,Jam\n", "several fields could be the item: id, sku"),
        ("item,price\nx,1\n", "no field looks like a label"),
        ("item,label\nx,Jam\ny,Tea, green\n", ":3: more fields than the header"),
        ("item,label\n", "lists no item"),
    ],
)
def test_doubtful_catalogs_are_refused(write, content, message):
    with pytest.raises(CooccurError, match=message):
        read_catalog(write(content))


def test_item_lists(write):
    assert read_item_list(write(" a,b \r\n\r\n007\r\né".encode("utf-16"))) == ["a,b", "007", "é"]
    assert read_item_list(write("")) == []
