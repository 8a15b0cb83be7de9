// The confusion matrix: held-out rows by their true class and the label that they were given.

import { html } from "../dom.js";
import { figure, plural, sum } from "../format.js";
import { scrolling } from "../parts.js";

const MOST_ROOMY_CLASSES = 4;
const LONGEST_NAME = 18;

/**
 * A cell's colour is its share of the row, so a rare class shows as clearly as a common one. Long names may differ only
 * in what a column has no room for, so then the classes are numbered, and each row has its name in full.
 */
export function confusionMatrix(counts, classes) {
  const isDense = classes.length > MOST_ROOMY_CLASSES;
  const isNumbered = classes.some((label) => label.length > LONGEST_NAME);
  const columnName = (label, at) =>
    html("th", { scope: "col", title: label }, html("span", isNumbered ? at + 1 : label));
  const rowName = (at) => html("th", { scope: "row" }, isNumbered && `${at + 1}. `, classes[at]);

  function row(cells, actual) {
    const total = sum(cells);
    const cell = (count, predicted) =>
      count
        ? html(
            "td",
            {
              class: actual !== predicted && "negative",
              style: { "--strength": Math.sqrt(count / total) },
              title: `${plural(count, "row")} of ${classes[actual]} labelled ${classes[predicted]}`,
            },
            figure(count),
          )
        : html("td.none", isDense ? null : "0");
    return html("tr", rowName(actual), cells.map(cell));
  }

  const head = html(
    "thead",
    html("tr", html("th.hint", html("div.unbroken", "labelled →"), "actual ↓"), classes.map(columnName)),
  );
  const look = {
    class: [isDense && "dense", isNumbered && "numbered"].filter(Boolean).join(" "),
    style: { "--classes": classes.length },
  };
  return scrolling("Confusion matrix", html("table.matrix", look, head, html("tbody", counts.map(row))));
}
