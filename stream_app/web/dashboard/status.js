// The totals above every page, and the page that gives them in full.

import { html, show, svg } from "./dom.js";
import { brief, bytes, whole } from "./format.js";
import { card, empty } from "./parts.js";
import { to } from "./route.js";

const SAMPLES = 60;
const RATE_OVER = 5; // samples

const samples = [];
const total = (byReason) => Object.values(byReason).reduce((sum, count) => sum + count, 0);

export function pulse(status) {
  const [at, from] = [performance.now(), samples.at(-RATE_OVER) ?? samples[0]];
  const rate = from ? Math.max(0, (1000 * (status.accepted - from.accepted)) / (at - from.at)) : null;
  samples.push({ at, accepted: status.accepted, rate });
  samples.splice(0, samples.length - SAMPLES);

  const rejected = total(status.rejected);
  const figure = (count) => (count < 1e7 ? whole(count) : brief(count));
  const tile = (label, value, isAmiss = false, extra = null) =>
    html(
      isAmiss ? "a.tile.amiss" : "a.tile",
      { href: to("status") },
      html("span.hint", {}, label),
      html("b", {}, value),
      extra,
    );
  return [
    tile("Sessions", figure(status.sessions)),
    tile("Items", figure(status.items)),
    tile("Co-occurrences", figure(status.cooccurrences)),
    tile("Clicks a second", rate > 0 && rate < 1 ? rate.toFixed(1) : whole(rate), false, sparkline()),
    tile("Lag", status.lag === null ? "unknown" : figure(status.lag), status.lag === null),
    tile("Rejected", figure(rejected), rejected > 0),
  ];
}

function sparkline() {
  const rates = samples.map(({ rate }) => rate).filter((rate) => rate !== null);
  const highest = Math.max(...rates, 1);
  const points = rates.map(
    (rate, place) => `${(100 * place) / Math.max(1, rates.length - 1)},${19 - (18 * rate) / highest}`,
  );
  const line = svg("polyline", { points: points.join(" ") });
  return svg("svg.spark", { viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": "true" }, line);
}

/** What to say above the page, if anything. */
export function concern(status) {
  if (status.lag === null)
    return `Kafka does not answer. These are the counts of ${whole(status.stale_seconds)} s ago.`;
  if (status.gaps.length) return "Some clicks were deleted from their topic before they were read. Status lists them.";
  if (status.accepted || status.sessions) return "";
  if (total(status.rejected) + total(status.filtered))
    return "Every record so far was rejected or filtered out. Status says why.";
  const how = status.workers.length
    ? "Produce JSON clicks to the topic"
    : `Send some with cooccur replay FILE --url ${new URL(".", location)}`;
  return `No clicks yet. ${how}, and this page will fill by itself.`;
}

export function statusPage() {
  const element = html("div.columns");
  const facts = (rows) =>
    html(
      "dl",
      {},
      rows.map(([term, value]) => value !== null && [html("dt", {}, term), html("dd", {}, value)]),
    );
  const lines = (texts) => (texts.length ? texts.map((text) => html("div", {}, text)) : null);

  function reasons(byReason, places, nothing) {
    const where = (reason) => places[reason] && html("div.hint", {}, `first at ${places[reason].join(", ")}`);
    const rows = Object.entries(byReason).sort(([, a], [, b]) => b - a);
    return rows.length ? facts(rows.map(([reason, count]) => [reason, [whole(count), where(reason)]])) : empty(nothing);
  }

  function onStatus(status) {
    const model = [
      ["Sessions", whole(status.sessions)],
      ["Left out as too large", whole(status.left_out)],
      ["Items", whole(status.items)],
      ["Hidden items", whole(status.hidden)],
      ["Forgotten users", whole(status.forgotten)],
      ["State", bytes(status.state_bytes)],
      ["Session gap", status.settings.session_gap],
      ["Most items in a session", whole(status.settings.max_session_items)],
      ["Window", status.horizon ? `${status.settings.keep}, from ${status.horizon}` : status.settings.keep],
    ];
    const flow = [
      ["Clicks accepted", whole(status.accepted)],
      ["Newest click", status.newest_click],
      ["Lag, in Kafka records", status.lag === null ? "unknown" : whole(status.lag)],
      ["Last up to date", status.stale_seconds < 1 ? "now" : `${whole(status.stale_seconds)} s ago`],
      ["Partitions", whole(status.partitions)],
      ["Workers", lines(status.workers) ?? "none: embedded"],
      ["Deleted before being read", lines(status.gaps)],
    ];
    show(
      element,
      card("Model", facts(model)),
      card("Flow", facts(flow)),
      card("Rejected", reasons(status.rejected, status.rejected_at, "Nothing has been rejected.")),
      card("Filtered out", reasons(status.filtered, {}, "Nothing has been filtered out.")),
    );
  }

  return { nodes: [element], panels: [], update() {}, onStatus };
}
