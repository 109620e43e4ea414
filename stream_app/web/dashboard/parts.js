// Pieces that several pages use.

import { html, show } from "./dom.js";
import { decimal, percent, times, whole } from "./format.js";
import { amended, here, toItem } from "./route.js";

export const SCORES = {
  count: { format: whole, meaning: "The number of sessions that hold both items." },
  probability: { format: percent, meaning: "Of the sessions with the first item, the part that also hold the second." },
  share: { format: percent, meaning: "The second item's part of all the first's co-occurrences. They add up to 100%." },
  support: { format: percent, meaning: "The part of all sessions that hold both items." },
  lift: {
    format: times,
    meaning: "How many times more often than chance they meet. It flatters rare items: raise the least count.",
  },
  jaccard: { format: decimal, meaning: "Of the sessions with either item, the part that hold both." },
  cosine: { format: decimal, meaning: "The count, scaled down by how popular each item is. It runs from 0 to 1." },
  phi: { format: decimal, meaning: "The correlation between holding one and holding the other, from −1 to 1." },
  llr: {
    format: decimal,
    meaning: "How strong the evidence is that they meet more than by chance. A good guide to what is related.",
  },
};

export const card = (title, ...children) =>
  html("section.card", { "aria-label": title }, html("h2", {}, title), children);
export const empty = (...children) => html("p.empty", {}, children);

/** The room inside a card, when `element` holds two as `.columns` lays them out. */
export const columnWidth = (element) =>
  Math.max(240, element.clientWidth / (matchMedia("(width > 900px)").matches ? 2 : 1) - 40);

export function itemLink(item, name) {
  return html("a.item", { href: toItem(item), title: item }, html("bdi", {}, name(item)));
}

/** Rows of {label, value, text, note}. A bar's length is its part of the largest value. */
export function bars(rows) {
  const largest = Math.max(...rows.map((row) => Math.abs(row.value))) || 1;
  const line = ({ label, value, text, note }) =>
    html(
      "li",
      {},
      html("span.label", {}, label),
      html(
        "span.track",
        {},
        html(value < 0 ? "span.bar.below" : "span.bar", { style: `width: ${(100 * Math.abs(value)) / largest}%` }),
      ),
      html("span.value", {}, text),
      html("span.note", {}, note),
    );
  return html("ol.bars", {}, rows.map(line));
}

/** Inputs that stand for parameters of the address. Each field is [parameter, label, input]. */
export function fields(...described) {
  const inputs = described.map(([name, , input]) => Object.assign(input, { name }));
  const element = html(
    "div.fields",
    {},
    described.map(([, label, input]) => html("label", {}, label, input)),
  );
  element.addEventListener("change", ({ target }) => {
    if (target.reportValidity()) location.hash = amended({ [target.name]: target.value.trim() });
  });
  const update = (values) => inputs.forEach((input) => (input.value = values[input.name] ?? ""));
  return { element, update };
}

/** The choice of score, its meaning and the least count. `update` gives what the address asks for. */
export function scoring(usual) {
  const [choices, meaning] = [html("nav.pills", { "aria-label": "Score" }), html("p.hint.meaning")];
  const least = fields(["min_count", "Least count", html("input", { type: "number", min: 1, placeholder: 1 })]);
  const update = () => {
    const { given } = here();
    const by = Object.hasOwn(SCORES, given.by) ? given.by : usual;
    const pill = ([score, { meaning }]) =>
      html("a", { href: amended({ by: score }), title: meaning, "aria-current": score === by && "true" }, score);
    show(choices, Object.entries(SCORES).map(pill));
    show(meaning, SCORES[by].meaning);
    least.update(given);
    return { by, min_count: given.min_count };
  };
  return { element: html("div.scoring", {}, choices, least.element, meaning), update };
}
