// Association rules, as a plot beside a table.

import { ask, namer } from "./api.js";
import { html } from "./dom.js";
import { counted, percent, times, whole } from "./format.js";
import { Panel } from "./panel.js";
import { card, columnWidth, empty, fields, itemLink } from "./parts.js";
import { plot, shading } from "./plot.js";
import { amended, here } from "./route.js";

const MOST_RULES = 500;
const PAIRS_BY_DEFAULT = 100;
const LEAST_REST_MS = 15_000;
const USUAL = { min_confidence: "0.1", max_length: "3", sort: "lift" };
const COLUMNS = { support: percent, confidence: percent, lift: times };

/** No one support suits every model. With none given, take the count that the top pairs reach. */
async function mine(question, signal) {
  let min_count;
  if (!question.min_support) {
    const { results } = await (question.with
      ? ask("top", { item: question.with, by: "count", k: PAIRS_BY_DEFAULT / 5 }, signal)
      : ask("pairs", { k: PAIRS_BY_DEFAULT }, signal));
    min_count = Math.max(2, results.at(-1)?.count ?? 0);
  }
  return ask("rules", { ...question, min_count, k: MOST_RULES }, signal);
}

export function rulesPage() {
  const part = (placeholder) => html("input", { type: "number", min: 0, max: 1, step: "any", placeholder });
  const filters = fields(
    ["min_support", "Least support", part("auto")],
    ["min_confidence", "Least confidence", part(USUAL.min_confidence)],
    ["max_length", "Most items", html("input", { type: "number", min: 2, placeholder: USUAL.max_length })],
    ["with", "With item", html("input", { type: "text", placeholder: "any" })],
  );
  const panel = new Panel(mine, draw, LEAST_REST_MS);

  function draw(reply, { sort }) {
    const [rules, name] = [reply.results, namer(reply)];
    const threshold = `at least ${counted(reply.min_count, "session")} of ${whole(reply.sessions)}`;
    if (!rules.length) return empty(`No rule is that confident and holds in ${threshold}.`);
    const describe = (rule) => [rule.if, rule.then].map((side) => side.map(name).join(" + ")).join(" → ");
    const cut =
      rules.length === MOST_RULES ? `The ${MOST_RULES} rules with the highest ${sort}` : counted(rules.length, "rule");
    return html(
      "div.columns",
      {},
      card("Support and confidence", plot(rules, describe, columnWidth(panel.element))),
      card(
        "Rules",
        html("p.hint", {}, `${cut}, each in ${threshold}.`),
        html("div.scrolls", {}, table(rules, name, sort)),
      ),
    );
  }

  // A point and its row light up together, and a click on a point brings its row into view.
  const twins = ({ target }) =>
    panel.element.querySelectorAll(`[data-rule="${target.closest("[data-rule]")?.dataset.rule}"]`);
  panel.element.addEventListener("pointerover", (event) => {
    for (const lit of panel.element.querySelectorAll(".lit")) lit.classList.remove("lit");
    for (const twin of twins(event)) twin.classList.add("lit");
  });
  panel.element.addEventListener("click", (event) => {
    if (event.target.closest("circle")) twins(event)[1].scrollIntoView({ block: "nearest" });
  });

  const meaning =
    "Of the sessions that hold the left side, confidence is the part that also hold the right; lift compares that with chance.";
  return {
    nodes: [html("div.scoring", {}, filters.element, html("p.hint.meaning", {}, meaning)), panel.element],
    panels: [panel],
    update() {
      const { given } = here();
      filters.update(given);
      panel.ask({ ...USUAL, ...given });
    },
  };
}

function table(rules, name, sort) {
  const shade = shading(rules);
  const side = (items) =>
    items.map((item, place) => [place > 0 && html("span.joint", {}, " + "), itemLink(item, name)]);
  const head = (measure) =>
    html(
      "th",
      { "aria-sort": measure === sort && "descending" },
      html("a", { href: amended({ sort: measure }) }, measure),
    );
  const row = (rule, place) =>
    html(
      "tr",
      { "data-rule": place, style: shade(rule) },
      html("td", {}, html("span.dot"), side(rule.if), html("span.arrow", {}, " → "), side(rule.then)),
      Object.entries(COLUMNS).map(([measure, format]) => html("td", {}, format(rule[measure]))),
    );
  const heads = html("tr", {}, html("th", {}, "if → then"), Object.keys(COLUMNS).map(head));
  return html("table.rules", {}, html("thead", {}, heads), html("tbody", {}, rules.map(row)));
}
