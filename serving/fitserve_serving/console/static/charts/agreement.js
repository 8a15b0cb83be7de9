// Held-out rows by what was true and what was predicted.

import { html, svg } from "../dom.js";
import { figure, plural } from "../format.js";
import { scrolling } from "../parts.js";
import { plot } from "./frame.js";
import { linear } from "./scales.js";

const MOST_CLASSES = 30;

export function predictedAgainstActual({ counts, edges }, target) {
  const [low, high] = [edges[0], edges.at(-1)];
  const most = Math.max(...counts.flat());
  const scale = (pixels, count) => linear([low, high], pixels, count);
  const span = (bin) => `${figure(edges[bin])} to ${figure(edges[bin + 1])}`;
  const square = (x, y, actual, predicted, count) =>
    svg(
      "rect.density",
      {
        x: x(edges[actual]) + 0.5,
        y: y(edges[predicted + 1]) + 0.5,
        width: x(edges[1]) - x(low) - 1,
        height: y(low) - y(edges[1]) - 1,
        rx: 1.5,
        opacity: 0.12 + 0.88 * Math.sqrt(count / most),
      },
      svg("title", `${plural(count, "row")}: actual ${span(actual)}, predicted ${span(predicted)}`),
    );
  return plot({
    label: "Held-out rows by actual and predicted value",
    height: 310,
    x: { title: `actual ${target.name}`, scale },
    y: { title: "predicted", scale },
    marks: (x, y) => [
      counts.map((row, actual) => row.map((count, predicted) => count > 0 && square(x, y, actual, predicted, count))),
      svg("line.ideal", { x1: x(low), y1: y(low), x2: x(high), y2: y(high) }),
    ],
  });
}

/** A cell's colour is its share of the row, so a rare class shows as clearly as a common one. */
export function confusionMatrix({ counts }, { classes }) {
  const totals = counts.map((row) => row.reduce((sum, count) => sum + count, 0));
  const commonest = [...classes.keys()].sort((one, other) => totals[other] - totals[one]).slice(0, MOST_CLASSES);
  const shown = commonest.sort((one, other) => one - other);
  const cell = (actual, predicted) => {
    const count = counts[actual][predicted];
    const style = { "--strength": Math.sqrt(count / (totals[actual] || 1)) };
    return html("td", { class: !count ? "none" : actual !== predicted && "negative", style }, figure(count));
  };
  const row = (actual) =>
    html(
      "tr",
      html("th", { scope: "row" }, classes[actual]),
      shown.map((predicted) => cell(actual, predicted)),
    );
  const head = html(
    "thead",
    html("tr", html("td"), html("th.hint", { colspan: shown.length }, "predicted")),
    html(
      "tr",
      html("th.hint", "actual"),
      shown.map((index) => html("th", { scope: "col" }, classes[index])),
    ),
  );
  return [
    scrolling(
      "Confusion matrix",
      html("table.matrix", { style: { "--classes": shown.length } }, head, html("tbody", shown.map(row))),
    ),
    classes.length > MOST_CLASSES && html("p.muted", `The ${MOST_CLASSES} commonest of ${classes.length} classes.`),
  ];
}
