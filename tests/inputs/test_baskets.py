"""Formats that have no times, and the two research formats."""

import gzip

import pytest

from stream_app.errors import CooccurError

SHOP = "whole milk,rye bread\ntea\n\nrye bread, jam ,tea\n"
BASKETS = [["whole milk", "rye bread"], ["tea"], ["rye bread", "jam", "tea"]]
PADDED = "whole milk,rye bread,\ntea,,\nrye bread,jam,tea\n"


@pytest.mark.parametrize("piece_bytes", [4, 1 << 20])
@pytest.mark.parametrize(
    "text",
    [
        SHOP,
        SHOP.replace(",", "\t"),
        "sep=;\n" + SHOP.replace(",", ";").replace("\n", "\r\n"),
        SHOP.replace("tea", '"tea"'),
        "# From the tills\n" + SHOP,
        "Baskets in May\n\n" + PADDED,
        "0,1,2\n" + PADDED,
        "% From the tills\nitems\n" + SHOP,
        "id,items\n7,whole milk,rye bread\n9,tea\n8,rye bread,jam,tea\n",
        'TID,Items\n1,"whole milk,rye bread"\n2,tea\n3,"rye bread,jam,tea"\n',
        "order_id\tproducts\n1\twhole milk|rye bread\n2\ttea\n3\trye bread|jam|tea\n",
        '"whole milk,rye bread"\r\ntea\r\n"rye bread,jam,tea"\r\n',
        'TID,Items,\n1,"whole milk,rye bread",\n2,tea,\n3,"rye bread,jam,tea",\n',
        'Products\n"whole milk,rye bread"\n"tea"\n"rye bread,jam,tea"\n',
        '"items"\n"{whole milk,rye bread}"\n"{tea}"\n"{rye bread,jam,tea}"\n',
        "['whole milk', 'rye bread']\n['tea']\n[]\n['rye bread', 'jam', 'tea']\n",
        '["whole milk","rye bread"]\n["tea"]\n["rye bread","jam","tea"]\n',
        ",items\n0,\"['whole milk', 'rye bread']\"\n1,['tea']\n0,\"['rye bread', 'jam', 'tea']\"\n",
        "Item(s),Item 1,Item 2,Item 3\n2,whole milk,rye bread,\n1,tea,,\n3,rye bread,jam,tea\n",
    ],
)
def test_baskets_as_people_save_them(read, text, piece_bytes):
    found = read(text, format="baskets", piece_bytes=piece_bytes)
    assert (found.sessions, found.rejected) == (BASKETS, {})


@pytest.mark.parametrize(
    "text",
    [
        "% Categories:\n\nfrontpage news tech\n\n% Sequences:\n\n11 12 \n11 13 12\n14\n",
        "@CONVERTED_FROM_TEXT\n11,12\n#more\n11,13,12\n14\n",
        "0,1,2\n11,12.0,\n11,13.0,12.0\n14,,\n",
        ",0,1,2\n0,11,12,\n1,11,13,12\n2,14,,\n",
        "TID,Items\n1,11 12\n2,11 13 12\n3,14\n",
        "[11, 12]\n[11, 13, 12]\n[14]\n",
    ],
)
def test_baskets_of_numbers(read, text):
    found = read(text, format="baskets")
    assert (found.sessions, found.rejected) == ([["11", "12"], ["11", "13", "12"], ["14"]], {})


def test_what_only_resembles_a_header_or_a_list(read):
    assert read("product,basket\nhome,product\n", format="baskets").sessions[0] == ["product", "basket"]
    assert read('tea,jam\n"rye, sliced"\n', format="baskets").sessions[1] == ["rye, sliced"]
    assert read("items\n1,a\n2,b\n3,c\n", format="baskets").sessions[0] == ["1", "a"]
    found = read("['a, b', \"mum's\", '5\" nail']\n['\\xe9']\n", format="baskets")
    assert (found.sessions, found.lines) == ([["a, b", "mum's", '5" nail']], {"malformed": [2]})


def test_a_first_basket_of_one_item_is_not_a_title(read):
    assert read("rye bread\n\n" + PADDED, format="baskets").sessions == [["rye bread"], *BASKETS]


def test_fimi_and_spmf_need_no_flag(read):
    expected = [["0", "1", "2"], ["3"], ["1", "3"]]
    assert read("0 1 2 \n3 \n1  3 \n").sessions == expected
    assert read("0,1,2\n3\n1,3\n", format="baskets").sessions == expected
    found = read("@CONVERTED_FROM_TEXT\n@ITEM=3=rye, sliced\n0 1 -1 2 -1 -2\n3 -1 -2\n<0> 1 -1 <1> 3 -1 -2\n")
    assert (found.sessions, found.labels) == (expected, {"3": "rye, sliced"})


def test_a_baskets_id_follows_the_files_content(read):
    def users(content):
        return {user for user, _, _ in read(content, format="baskets").rows}

    assert users(SHOP) == users(gzip.compress(SHOP.replace("\n", "\r\n").encode("utf-16")))
    assert not users(SHOP) & users(SHOP + "tea\n")


def test_a_stray_quote_joins_no_baskets(read):
    found = read('a,"b\nc,d\ne,"f,g"\n', format="baskets")
    assert (found.sessions, found.lines) == ([["c", "d"], ["e", "f,g"]], {"malformed": [1]})


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (SHOP, {"since": "2020-01-01"}, "has no times"),
        ("1 2 #SUP: 4\n", {}, "patterns that SPMF found"),
        ("1,milk,tea\n2,tea\n5,jam\n", {}, "an id or an item"),
        ("".join(f"{line} 70 80\n" for line in range(20)), {}, "an id or an item"),
        ("0,1,2\n11,12,\n11,13,12\n", {}, "pandas' header or a basket"),
        ('a7,"milk,tea"\nb9,"tea,jam"\n', {}, "a quoted list beside another cell"),
        ("TID,Item\n1,milk\n1,tea\n", {}, "TID repeats"),
        ("order_id,date,items\n1,2024-01-15,milk\n", {}, "header of a table"),
        ("1 2:9:4 5\n3:1:1\n", {}, "utilities"),
        ("milk,tea,jam\nTrue,False,True\nFalse,False,True\n", {}, "a column for each item"),
    ],
)
def test_what_is_not_baskets_is_refused(read, text, options, message):
    with pytest.raises(CooccurError, match=message):
        read(text, format="baskets", **options)


def test_users_with_items(read):
    text = "ann\t/a?x=1=2\thttp://b:80/c:3\t\r\n\nbob\t/a?x=1:4\t/never=0\n"
    assert read(text).rows == [("ann", "/a?x=1", 0), ("ann", "http://b:80/c", 0), ("bob", "/a?x=1", 0)]
    found = read(text + "cy\t/no-count\ndi\n", format="user-items")
    assert (found.filtered, found.lines) == ({"zero_count": 1}, {"malformed": [4, 5]})


@pytest.mark.parametrize("item", ["/product?id=100", "sku:101", "spotify:track:101"])
def test_an_item_that_ends_in_a_number_has_no_count(read, item):
    pairs = "".join(f"u{number}\t{item}\n" for number in range(30))
    timed = pairs.replace("\n", "\t1970-01-01 00:00:05\n")
    assert read("user\titem\n" + pairs, needs_time=False).rows[0] == ("u0", item, 0)
    assert read("user\titem\ttime\n" + timed).rows[0] == ("u0", item, 5)
    with pytest.raises(CooccurError, match="--format user-items"):
        read(pairs)
    with pytest.raises(CooccurError, match="no header"):
        read(timed)


@pytest.mark.parametrize("piece_bytes", [8, 1 << 20])
def test_msweb(read, piece_bytes):
    text = 'I,4,"site","note"\nN,0,"0"\nA,11,1,"Help, and more","/help"\nA,12,1,"Shop","/shop"\n'
    text += 'C,"1",1\nV,11,1\nV,12,1\nC,"2",2\nV,12,1\n'
    found = read(text, text + "V,11,1\n", piece_bytes=piece_bytes)
    assert found.sessions == [["11", "12"], ["12"], ["11", "12"], ["12", "11"]]
    assert found.labels == {"11": "Help, and more", "12": "Shop"}


@pytest.mark.parametrize("piece_bytes", [8, 1 << 20])
def test_amazon_meta(read, piece_bytes):
    text = """# Products
Total items: 3

Id:   0
ASIN: 000A
  discontinued product

Id:   1
ASIN: 007
  title: 1984: ASIN: a novel
  group: Book
  similar: 1  000A
   |Books[1]
  reviews: total: 3  downloaded: 3  avg rating: 3
    1970-1-2  cutomer:  ANN  rating: 5  votes:  1  helpful:   1
    1970-1-3  cutomer: BOB  rating: 1  votes:  0  helpful:   0
    1970-1-4  cutom
"""
    found = read(text, piece_bytes=piece_bytes)
    assert found.rows == [("ANN", "007", 86_400), ("BOB", "007", 172_800)]
    assert (found.labels, found.lines) == ({"007": "1984: ASIN: a novel"}, {"malformed": [17]})
    swapped = read(text, user="asin", item="customer", where=("rating=4,5", "group=Book"))
    assert (swapped.rows, swapped.labels) == ([("007", "ANN", 86_400)], {})
