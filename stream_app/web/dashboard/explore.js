// The top pairs and items, and one item's neighbours.

import { ask, namer } from "./api.js";
import { html, show } from "./dom.js";
import { counted, percent, whole } from "./format.js";
import { graph } from "./graph.js";
import { Panel } from "./panel.js";
import { SCORES, bars, card, columnWidth, empty, itemLink, scoring } from "./parts.js";
import { here, to } from "./route.js";

const ROWS = 15;
const IN_GRAPH = 10;
const LINKS_OF_EACH = 12;

function scoreBars(reply, by, label) {
  const row = (result) => ({
    label: label(result),
    value: result[by],
    text: SCORES[by].format(result[by]),
    note: by === "count" ? `lift ${SCORES.lift.format(result.lift)}` : counted(result.count, "session"),
  });
  return bars(reply.results.map(row));
}

const noPairs = (least) => (least > 1 ? `No pair has a count of ${least} or more.` : "No session holds a pair yet.");

export function overviewPage() {
  const score = scoring("count");
  const pairs = new Panel(
    (question, signal) => ask("pairs", { ...question, k: ROWS }, signal),
    (reply, { by, min_count }) => {
      const [name, joint] = [namer(reply), by === "probability" || by === "share" ? "→" : "+"];
      const label = ({ item, other }) => [itemLink(item, name), html("span.joint", {}, joint), itemLink(other, name)];
      return reply.results.length ? scoreBars(reply, by, label) : empty(noPairs(min_count));
    },
  );
  const items = new Panel(
    (_, signal) => ask("items", { k: ROWS }, signal),
    (reply) => {
      const row = ({ item, sessions, support }) => ({
        label: itemLink(item, namer(reply)),
        value: sessions,
        text: whole(sessions),
        note: percent(support),
      });
      return reply.results.length ? bars(reply.results.map(row)) : empty("No items yet.");
    },
  );
  return {
    nodes: [
      score.element,
      html("div.columns.wide-first", {}, card("Top pairs", pairs.element), card("Top items", items.element)),
    ],
    panels: [pairs, items],
    update() {
      pairs.ask(score.update());
      items.ask({});
    },
  };
}

export function itemPage() {
  const [heading, score] = [html("div.heading"), scoring("probability")];
  const panel = new Panel(
    async (question, signal) => {
      const centre = await ask("top", { ...question, k: ROWS }, signal);
      const next = ({ item }) => ask("top", { ...question, item, k: LINKS_OF_EACH }, signal);
      return { centre, around: await Promise.all(centre.results.slice(0, IN_GRAPH).map(next)) };
    },
    ({ centre, around }, { by, min_count }) => {
      const name = namer({
        labels: Object.fromEntries([centre, ...around].flatMap((reply) => Object.entries(reply.labels ?? {}))),
      });
      drawHeading(centre.item, name(centre.item), centre.sessions);
      if (!centre.sessions)
        return empty("No session holds this item. Names must match exactly; the search box finds parts of them.");
      if (!centre.results.length) return empty(noPairs(min_count));
      const width = columnWidth(panel.element);
      return html(
        "div.columns",
        {},
        card(
          "Goes with",
          scoreBars(centre, by, ({ item }) => itemLink(item, name)),
        ),
        card("Neighbourhood", graph(centre, around, { by, name, format: SCORES[by].format, width })),
      );
    },
  );

  function drawHeading(item, name, sessions) {
    document.title = `${name} · cooccur`;
    show(
      heading,
      html("h1", {}, html("bdi", {}, name)),
      html(
        "span.hint",
        {},
        name !== item && [html("bdi", {}, item), " · "],
        sessions !== undefined && `in ${counted(sessions, "session")}`,
      ),
      html("a.button", { href: to("basket", { item }) }, "Start a basket with it"),
    );
  }

  let shown;
  return {
    nodes: [heading, score.element, panel.element],
    panels: [panel],
    update() {
      const { item = "" } = here().given;
      if (item !== shown) drawHeading((shown = item), item);
      panel.ask({ item, ...score.update() });
    },
  };
}
