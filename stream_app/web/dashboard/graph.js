// An item, a ring of its neighbours, and beyond each its best neighbour not yet shown.
// Places depend on who is linked to whom and not on scores, so the picture holds still as clicks arrive.

import { svg } from "./dom.js";
import { clipped } from "./format.js";
import { toItem } from "./route.js";

const HEIGHT = 430;
const ROOM_FOR_OUTER_RING = 500;
const CLOSEST = 4; // Within the ring, each is linked to no more than so many.
const LEAST_LLR = 6.63; // A link away from the centre is drawn only if chance would give it under 1 time in 100.
const LETTER_WIDTH = 6.4;

/** `centre` and each of `around` are replies of /v1/top. */
export function graph(centre, around, { by, name, format, width }) {
  const isLink = ({ llr }) => llr >= LEAST_LLR;
  const ring = inRingOrder(around.map((reply) => ({ ...reply, results: reply.results.filter(isLink) })));
  const inner = new Set([centre, ...ring].map(({ item }) => item));
  const hasOuter =
    width >= ROOM_FOR_OUTER_RING && ring.some(({ results }) => results.some(({ item }) => !inner.has(item)));
  const spot = (turn, across, down) => {
    const angle = (2 * Math.PI * turn) / ring.length;
    return { x: width * across * Math.sin(angle), y: -HEIGHT * down * Math.cos(angle) };
  };
  const busiest = Math.max(centre.sessions, ...around.map((reply) => reply.sessions));
  const radius = (sessions) => 5 + 12 * Math.sqrt(sessions / busiest);

  const nodes = new Map([[centre.item, { x: 0, y: 0, r: radius(centre.sessions), kind: "centre" }]]);
  ring.forEach((reply, turn) => {
    const place = hasOuter ? spot(turn, 0.25, 0.27) : spot(turn, 0.37, 0.41);
    nodes.set(reply.item, { ...place, r: radius(reply.sessions), kind: "near" });
  });

  const edges = [];
  ring.forEach((reply, turn) => {
    const beyond = hasOuter && reply.results.find(({ item }) => !nodes.has(item));
    if (beyond) nodes.set(beyond.item, { ...spot(turn + 0.4, 0.415, 0.44), r: 4.5, kind: "far" });
    for (const [rank, { item }] of reply.results.entries()) {
      const isClose = rank < CLOSEST && nodes.get(item)?.kind === "near";
      if (isClose || item === beyond?.item) edges.push(edge(nodes.get(reply.item), nodes.get(item), "line.aside"));
    }
  });

  const near = centre.results.filter(({ item }) => nodes.get(item)?.kind === "near");
  const strongest = Math.max(...near.map((result) => result[by]), Number.MIN_VALUE);
  for (const result of near) {
    const node = Object.assign(nodes.get(result.item), { score: `${by} ${format(result[by])}` });
    edges.push(edge({ x: 0, y: 0 }, node, "line.spoke", 1 + (6 * Math.max(0, result[by])) / strongest));
  }

  const letters = Math.floor((width * (hasOuter ? 0.18 : 0.27)) / LETTER_WIDTH);
  const draw = ([item, { x, y, r, kind, score }]) =>
    svg(
      `a.${kind}`,
      { href: toItem(item), "aria-label": name(item) },
      svg("title", {}, name(item), score && `\n${score}`),
      svg("circle", { cx: x, cy: y, r }),
      svg("text", { x, y: y < -1 ? y - r - 5 : y + r + 13 }, clipped(name(item), letters)),
    );
  const viewBox = `${-width / 2} ${-HEIGHT / 2} ${width} ${HEIGHT}`;
  return svg("svg.graph", { viewBox, role: "group", "aria-label": "Graph of neighbours" }, edges, [...nodes].map(draw));
}

function edge(from, to, selector, thickness = 1) {
  return svg(selector, { x1: from.x, y1: from.y, x2: to.x, y2: to.y, "stroke-width": thickness });
}

/** Each is followed by the one that has most neighbours in common with it, so that groups sit together. */
function inRingOrder(replies) {
  const circleOf = (reply) => [reply.item, ...reply.results.map(({ item }) => item)];
  const left = [...replies].sort((a, b) => (a.item < b.item ? -1 : 1));
  const ring = left.splice(0, 1);
  while (left.length) {
    const last = circleOf(ring.at(-1));
    const shared = left.map((reply) => circleOf(reply).filter((item) => last.includes(item)).length);
    ring.push(...left.splice(shared.indexOf(Math.max(...shared)), 1));
  }
  return ring;
}
