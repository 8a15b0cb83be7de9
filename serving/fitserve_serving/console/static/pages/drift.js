// Recent inputs beside the training data, column by column.

import { distributions } from "../charts/distributions.js";
import { legend } from "../charts/frame.js";
import { html } from "../dom.js";
import { figure, plural } from "../format.js";
import { badge, empty, panel } from "../parts.js";

const MOST_COLUMNS = 60;

export function drift({ drift, card }) {
  if (!drift) {
    const origin = card.kind === "network" ? "Its weights were given, not trained" : "It was trained elsewhere";
    return empty("There is nothing to compare with", `${origin}, so its card has no training distribution.`);
  }
  const columns = drift.columns.toSorted((one, other) => other.shifted - one.shifted);
  const hidden = columns.length - MOST_COLUMNS;
  return [
    verdict(drift),
    html("div.tiles", columns.slice(0, MOST_COLUMNS).map(tile)),
    hidden > 0 && html("p.muted", `And ${plural(hidden, "more column")}. /metrics has the score of each.`),
  ];
}

function verdict({ state, version, rows, columns, fewest_rows, threshold }) {
  const shifted = columns.filter((column) => column.shifted).length;
  const key = legend(
    ["faint", "Training rows"],
    ["accent", "Recent rows"],
    shifted && ["second", "Recent rows, shifted"],
  );
  if (state === "too few requests") {
    return panel(
      "Too few requests to tell",
      `Version ${version} has seen ${figure(rows)} of the ${figure(fewest_rows)} rows that it takes. Rows sent to /predict count.`,
      html("progress", { value: rows, max: fewest_rows, "aria-label": "Rows seen" }),
      key,
    );
  }
  return panel(
    shifted ? `${plural(shifted, "column")} of ${columns.length} shifted` : "Recent inputs look like the training data",
    `From the latest ${plural(rows, "row")} sent to version ${version}. A column is flagged when its score, ` +
      `a population stability index, passes ${threshold}.`,
    key,
  );
}

const tile = (column) =>
  html(
    "section.panel",
    { class: column.shifted && "flagged" },
    html(
      "header.spread",
      html("h3", column.name),
      column.score != null &&
        badge(column.shifted && "shifted", `${column.shifted ? "shifted," : "score"} ${column.score.toFixed(2)}`),
    ),
    distributions(column),
  );
