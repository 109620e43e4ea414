// Rules as points: support across, on a log scale; confidence up; lift as colour.

import { html, svg } from "./dom.js";
import { percent, roundPercent, times } from "./format.js";

const HEIGHT = 440;
const MARGIN = { left: 54, right: 16, top: 12, bottom: 44 };

const extent = (values) => [Math.min(...values), Math.max(...values)];

/** Where a value lies between `low` (0) and `high` (1), on a log scale. */
const logPlace = (low, high) => (value) => (high > low ? Math.log(value / low) / Math.log(high / low) : 0.5);

/** The CSS that colours each of these rules by its lift. */
export function shading(rules) {
  const place = logPlace(...extent(rules.map((rule) => rule.lift)));
  return (rule) => `--lift: ${(100 * place(rule.lift)).toFixed(1)}%`;
}

export function plot(rules, describe, width) {
  const [least, most] = extent(rules.map((rule) => rule.support));
  const [low, high] = [least / 1.15, most * 1.15];
  const x = (support) => MARGIN.left + logPlace(low, high)(support) * (width - MARGIN.left - MARGIN.right);
  const y = (confidence) => MARGIN.top + (1 - confidence) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const shade = shading(rules);

  const across = roundValues(low, high).map((support) => [
    svg("line", { x1: x(support), x2: x(support), y1: y(0), y2: y(1) }),
    svg("text", { x: x(support), y: y(0) + 17 }, roundPercent(support)),
  ]);
  const up = [0, 0.25, 0.5, 0.75, 1].map((confidence) => [
    svg("line", { x1: x(low), x2: x(high), y1: y(confidence), y2: y(confidence) }),
    svg("text.left", { x: x(low) - 7, y: y(confidence) + 4 }, roundPercent(confidence)),
  ]);
  const points = rules.map((rule, place) =>
    svg(
      "circle",
      { cx: x(rule.support), cy: y(rule.confidence), r: 4.5, style: shade(rule), "data-rule": place },
      svg(
        "title",
        {},
        `${describe(rule)}\nsupport ${percent(rule.support)}, confidence ${percent(rule.confidence)}, lift ${times(rule.lift)}`,
      ),
    ),
  );
  const [weakest, strongest] = extent(rules.map((rule) => rule.lift));
  return [
    svg(
      "svg.plot",
      {
        viewBox: `0 0 ${width} ${HEIGHT}`,
        role: "img",
        "aria-label": "Rules by support and confidence, coloured by lift",
      },
      across,
      up,
      svg("text", { x: (x(low) + x(high)) / 2, y: HEIGHT - 6 }, "support: the part of all sessions"),
      svg("text", { transform: `translate(11 ${y(0.5)}) rotate(-90)` }, "confidence"),
      points.reverse(), // so that the table's first rules lie on top
    ),
    html("p.legend", {}, `lift ${times(weakest)}`, html("span.ramp"), times(strongest)),
  ];
}

/** Round numbers within the range, the roundest that give at least three. */
function roundValues(low, high) {
  const first = Math.floor(Math.log10(low));
  const powers = Array.from({ length: Math.ceil(Math.log10(high)) - first + 1 }, (_, step) => 10 ** (first + step));
  const within = (steps) =>
    powers.flatMap((power) => steps.map((step) => step * power)).filter((value) => value >= low && value <= high);
  return (
    [[1], [1, 2, 5]].map(within).find((values) => values.length >= 3) ?? within([1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8])
  );
}
