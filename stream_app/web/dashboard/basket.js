// Try /v1/recommend on a basket.

import { ask, namer } from "./api.js";
import { html, show } from "./dom.js";
import { counted, decimal, whole } from "./format.js";
import { Panel } from "./panel.js";
import { card, empty, itemLink } from "./parts.js";
import { here, to } from "./route.js";
import { searchBox } from "./search.js";

const ROWS = 10;

const basket = () => here().all("item");
const without = (item) => basket().filter((other) => other !== item);
const toBasketWith = (item) => to("basket", { item: [...without(item), item] });

export function basketPage() {
  const held = html("ul.chips", { "aria-label": "In the basket" });

  function drawBasket(name) {
    const remove = (item) =>
      html("a", { href: to("basket", { item: without(item) }), "aria-label": `Remove ${name(item)}` }, "×");
    show(
      held,
      basket().map((item) => html("li", {}, itemLink(item, name), remove(item))),
    );
  }

  const panel = new Panel(
    (item, signal) => (item.length ? ask("recommend", { item, k: ROWS }, signal) : ask("items", { k: ROWS }, signal)),
    (reply, items) => {
      const name = namer(reply);
      const row = (result) =>
        html(
          "li",
          {},
          html("a.add", { href: toBasketWith(result.item), "aria-label": `Add ${name(result.item)}` }, "+"),
          html("div", {}, itemLink(result.item, name), html("p.hint", {}, why(result, name))),
          html("span.value", {}, result.source === "cooccurrence" && decimal(result.score)),
        );
      drawBasket(name);
      if (!reply.results.length) return empty("There is nothing to recommend yet.");
      return card(
        items.length ? "Recommended" : "Popular items to start with",
        html("ol.offers", {}, reply.results.map(row)),
      );
    },
  );

  const adder = searchBox("basket-suggestions", "Add an item", (item) => (location.hash = toBasketWith(item)));
  const hint = html("p.hint", {}, "What a shopper with these items would be shown. The newest item weighs most.");
  let shown = "";
  return {
    nodes: [html("div.columns.wide-last", {}, card("Basket", adder, held, hint), panel.element)],
    panels: [panel],
    update() {
      if (shown !== (shown = JSON.stringify(basket()))) drawBasket((item) => item);
      panel.ask(basket());
    },
  };
}

function why({ because = [], sessions }, name) {
  if (!because.length) return `popular: in ${counted(sessions, "session")}`;
  const [{ item, count, sessions: of }, ...others] = because;
  const more = others.length > 0 && `, and goes with ${whole(others.length)} more in the basket`;
  return [`in ${whole(count)} of the ${counted(of, "session")} with `, html("bdi", {}, name(item)), more];
}
