"""The dashboard and the guard, as a real Chromium meets them. Every name that it may look up leads to 127.0.0.1."""

import os
import re
import time
from urllib.parse import quote

import pytest
from aiohttp import web
from playwright.sync_api import expect, sync_playwright

from stream_app.engine.shards import Flow
from stream_app.inputs.tally import Tally
from stream_app.scores import SCORES
from tests.programs import program
from tests.web.proxy import NAME, tls_proxy
from tests.web.serving import BASKETS, READ, running

expect.set_options(timeout=30_000)

AWKWARD = [
    "<img src=x onerror=alert(1)>",
    "</title><script>alert(1)</script>",
    "javascript:alert(1)",
    "https://shop.test/p?id=7&q=a+b%20c#top",
    "__proto__",
    "constructor",
    "שלום 茶 🍵",
    "w" * 2000,
]


@pytest.fixture(scope="module")
def browser(compiled):
    path = program(os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    names = "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[names, "--disable-quic", "--no-proxy-server"])


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a dialog, or a breach of the content policy."""
    with browser.new_context(ignore_https_errors=True) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "console", lambda line: re.search("Content.Security|Trusted|attribute", line.text) and faults.append(line)
        )
        yield page
    assert faults == []


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def tile(page, label):
    return page.locator(".tile", has_text=label).locator("b")


def neighbours(page):
    return card(page, "Goes with").locator(".label")


def test_search_then_switch_the_score_then_walk_the_graph(page, site):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(site.url)
    expect(tile(page, "Sessions")).to_have_text("10")
    expect(card(page, "Top pairs").locator("li").first).to_have_text(re.compile(r"milk\+tea5"))
    expect(card(page, "Top items").locator(".value")).to_have_text(["7", "6", "4", "1", "1"])

    page.keyboard.type("/A")
    expect(page.get_by_role("option").locator("bdi")).to_have_text(["tea", "cake", "jam", "soap"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(neighbours(page)).to_have_text(["tea", "milk", "jam"])
    expect(card(page, "Goes with").locator(".value")).to_have_text(["75.0%", "50.0%", "25.0%"])

    expect(page.locator(".pills a")).to_have_text(list(SCORES))
    page.get_by_role("link", name="lift", exact=True).click()
    expect(card(page, "Goes with").locator(".value")).to_have_text(["2.50×", "1.07×", "0.833×"])
    expect(page.locator(".meaning")).to_contain_text("than chance")
    page.get_by_label("Least count").fill("2")
    page.keyboard.press("Enter")
    expect(neighbours(page)).to_have_text(["tea", "milk"])

    card(page, "Neighbourhood").get_by_label("milk").locator("circle").click()
    expect(page).to_have_url(f"{site.url}/#/item?item=milk&by=lift&min_count=2")
    page.reload()
    expect(neighbours(page)).to_have_text(["tea", "cake"])
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("cake")
    assert all(url.startswith(site.url) for url in asked)


def test_an_exact_name_is_found_among_more_popular_ones(page, start):
    page.goto(start().fill([[f"7{number}" for number in range(20)]] * 2 + [["7", "tea"]]).url)
    page.get_by_role("combobox").fill("7")
    page.keyboard.press("Enter")
    expect(neighbours(page)).to_have_text(["tea"])


def test_a_basket_gets_what_recommend_gives(page, site):
    def recommended(*basket):
        return [result["item"] for result in site.get("/v1/recommend", item=basket).json["results"]]

    page.goto(f"{site.url}/#/basket")
    page.get_by_role("combobox", name="Add an item").fill("mil")
    page.get_by_role("option", name="milk").click()
    expect(card(page, "Recommended").locator(".item")).to_have_text(recommended("milk"))
    page.get_by_label("Add tea").click()
    expect(page).to_have_url(re.compile(r"#/basket\?item=milk&item=tea$"))
    page.get_by_label("Remove milk").click()
    expect(card(page, "Recommended").locator(".item")).to_have_text(recommended("tea"))


def test_rules_are_plotted_beside_their_table(page, site):
    rules = site.get("/v1/rules", min_support=0.1, min_confidence=0.1, max_length=3, sort="lift").json["results"]
    page.goto(f"{site.url}/#/rules?min_support=0.1")
    rows = page.locator("tbody tr")
    expect(rows.locator("td:first-child")).to_have_text(
        [" → ".join(map(" + ".join, (r["if"], r["then"]))) for r in rules]
    )

    def point(place):
        return page.locator(f'circle[data-rule="{place}"]')

    for measure, axis, sign in ("support", "cx", 1), ("confidence", "cy", -1):
        order = sorted(range(len(rules)), key=lambda place: rules[place][measure])
        places = [sign * float(point(place).get_attribute(axis)) for place in order]
        assert places == sorted(places)
        assert places[0] < places[-1]
    assert len({point(place).evaluate("point => getComputedStyle(point).fill") for place in (0, len(rules) - 1)}) == 2
    rows.first.hover()
    expect(point(0)).to_have_class("lit")

    page.get_by_label("Least confidence").fill("0.8")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(sum(rule["confidence"] >= 0.8 for rule in rules))
    page.goto(f"{site.url}/#/rules?min_support=7")
    expect(page.locator("main .notice")).to_contain_text("min_support")


def test_an_empty_model_fills_by_itself(page, start):
    site = start()
    for address, text in (
        ("rules", "No rule"),
        ("basket", "nothing to"),
        ("item?item=a", "No session"),
        ("", "No items"),
    ):
        page.goto(f"{site.url}/#/{address}")
        expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("#trouble")).to_contain_text("No clicks yet")
    site.fill(BASKETS).post("/v1/clicks", {"item": "tea", "time": 1714557600})
    expect(tile(page, "Clicks a second")).to_have_text(re.compile("[1-9]"))
    expect(card(page, "Top items").locator("li")).to_have_count(5)
    expect(page.locator("#trouble")).to_be_hidden()
    tile(page, "Rejected").click()
    expect(card(page, "Rejected")).to_contain_text("no_user1first at line 1")


def test_it_says_what_it_waits_for_and_recovers(page, site, monkeypatch):
    site.model.trouble = "partition 2 is restoring"
    page.goto(f"{site.url}/#/item?item=tea")
    expect(page.locator("#trouble")).to_have_text("Waiting: partition 2 is restoring.")
    monkeypatch.setattr(site.model, "flow", lambda: Flow(Tally(), lag=None, stale_seconds=42))
    site.model.trouble = None
    expect(neighbours(page)).to_have_text(["milk", "cake"])
    expect(tile(page, "Lag")).to_have_text("unknown")
    expect(page.locator("#trouble")).to_contain_text("counts of 42 s ago")


def test_it_does_not_mine_again_with_every_status(page, site):
    asked, started = [], time.monotonic()
    page.on("request", lambda request: asked.append(request.url.partition("/v1/")[2]))
    page.goto(f"{site.url}/#/rules")
    for more in range(1, 3):
        site.fill([["tea", "milk"]], prefix=f"more-{more}")
        expect(tile(page, "Sessions")).to_have_text(str(10 + more))
    expect(page.locator("tbody tr").first).to_be_visible()
    rests = (time.monotonic() - started) // 15  # LEAST_REST_MS in rules.js
    assert 1 <= sum(query.startswith("rules") for query in asked) <= 1 + rests
    assert {query for query in asked if query.startswith("status")} == {"status?pairs=false"}


def test_any_item_stays_text_and_fits_a_narrow_dark_window(page, start):
    site = start().fill([["tea", "7", *AWKWARD]] * 3)
    site.post("/v1/catalog", {"entries": [{"item": "7", "label": "<b>seven</b>"}]})
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    basket = "&".join(f"item={quote(item)}" for item in AWKWARD[1:])
    for address in "", "rules?max_length=2", f"basket?{basket}", "item?item=tea":
        page.goto(f"{site.url}/#/{address}")
        expect(page.locator("main bdi", has_text="<b>seven</b>").first).to_be_visible()
        expect(page.locator("main :is(img, script, b)")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 22, 21)"
    for item in AWKWARD:
        card(page, "Goes with").get_by_title(item, exact=True).click()
        expect(page.locator(".heading")).to_contain_text(f"{item}in 3 sessions")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, item


def test_behind_the_tls_proxy_it_asks_for_the_token(page, locked, tmp_path):
    with tls_proxy(locked, tmp_path) as url:
        page.goto(f"{url}/#/item?item=tea")
        page.get_by_label("Token").fill("a-guess")
        page.get_by_role("button", name="Unlock").click()
        expect(page.get_by_text("refused that token")).to_be_visible()
        page.get_by_label("Token").fill(READ)
        page.keyboard.press("Enter")
        expect(neighbours(page)).to_have_text(["milk", "cake"])
        assert READ not in page.url
        assert page.goto(f"{url}/internal/call").status == 404


def test_the_proxy_publishes_a_server_without_tokens_only_when_told_to(page, site, tmp_path):
    with tls_proxy(site, tmp_path) as url:
        assert NAME in url
        assert page.goto(f"{url}/v1/status").status == 403
    with tls_proxy(site, tmp_path, without="proxy_set_header Host $server_name;") as url:
        page.goto(f"{url}/#/item?item=tea")
        expect(neighbours(page)).to_have_text(["milk", "cake"])


@pytest.mark.parametrize("host", ["other.test", "127.0.0.1"])
def test_another_site_can_link_to_the_dashboard_and_do_no_more(page, site, host):
    async def home(_):
        return web.Response(text=f'<a href="{site.url}/#/item?item=tea">see tea</a>', content_type="text/html")

    app = web.Application()
    app.router.add_get("/", home)
    with running(app) as other:
        page.goto(f"http://{host}:{other.port}/")
        outcomes = page.evaluate(
            """(url) => Promise.allSettled([
                fetch(`${url}/v1/hide`, {method: "POST", mode: "no-cors", body: '{"items": ["milk"]}'}),
                fetch(`${url}/v1/status`),
            ]).then((outcomes) => outcomes.map(({status}) => status))""",
            site.url,
        )
        assert outcomes == ["rejected"] * 2
        assert b'code="403",route="/v1/hide"' in site.get("/metrics").body  # so it was the guard that stopped it
        page.get_by_text("see tea").click()
        expect(neighbours(page)).to_have_text(["milk", "cake"])


def test_a_name_rebound_to_loopback_gets_nothing(page, site):
    assert page.goto(f"http://other.test:{site.port}/").status == 403
    assert page.evaluate("fetch('/v1/status').then((reply) => reply.status)") == 403
