// Drift: each column's recent histogram beside training's, with its population stability index (PSI).

import { distributions } from "../charts/distributions.js";
import { legend } from "../charts/frame.js";
import { html } from "../dom.js";
import { distinctly, figure, listed, plural, sentence } from "../format.js";
import { badge, callout, empty, panel } from "../parts.js";

const MOST_COLUMNS = 60;

export function drift({ drift, canary_drift, card }) {
  if (!drift) {
    const origin = card.kind === "network" ? "Its weights were given, not trained" : "It was trained elsewhere";
    return empty("Drift cannot be measured", `${origin}, so its card has no training distribution.`);
  }
  const columns = [...predictionsIn(drift), ...drift.columns].sort((one, other) => other.shifted - one.shifted);
  const hidden = columns.length - MOST_COLUMNS;
  return [
    verdict(drift, canary_drift),
    html(
      "div.tiles",
      columns.slice(0, MOST_COLUMNS).map((column) => tile(column, drift.threshold)),
    ),
    hidden > 0 && html("p.muted", `And ${plural(hidden, "more column")}. /metrics has the score of each.`),
  ];
}

/** The predictions of each target, as columns. */
function predictionsIn({ predictions, other_predictions }) {
  const all = [predictions, ...other_predictions].filter(Boolean);
  const nameOf = ({ name }) => (all.length > 1 ? `Predictions of ${name.replace(/_prediction$/, "")}` : "Predictions");
  return all.map((each) => ({ ...each, name: nameOf(each) }));
}

const shiftedIn = (drift) =>
  [...drift.columns, ...predictionsIn(drift)].filter((column) => column.shifted).map((column) => column.name);

function verdict(drift, ofCanary) {
  const { state, version, rows, columns, fewest_rows, threshold } = drift;
  const key = legend(
    ["faint", "Training rows"],
    ["accent", "Recent rows"],
    state === "shifted" && ["second", "Recent rows, shifted"],
  );
  if (state === "too few requests") {
    return panel(
      "Too few requests to tell drift",
      `Version ${version} has seen ${figure(rows)} of the ${figure(fewest_rows)} rows that it takes. ` +
        "Rows typed in the playground do not count.",
      html("progress", { value: rows, max: fewest_rows, "aria-label": "Rows seen" }),
      key,
    );
  }
  const shifted = columns.filter((column) => column.shifted).length;
  const steady = `recent ${columns.length ? "inputs" : "predictions"} look like those of training`;
  const calm = state === "shifted" ? "the predictions shifted" : steady;
  return panel(
    `Drift: ${shifted ? `${plural(shifted, "column")} of ${columns.length} shifted` : calm}`,
    `From the latest ${plural(rows, "row")}, beside version ${version}'s training. ` +
      `A column is flagged when its score, a population stability index (PSI), passes ${threshold}.`,
    ofCanary?.state === "shifted" &&
      callout(
        "warning",
        `Beside the training of the canary, v${ofCanary.version}, these shifted: ${listed(shiftedIn(ofCanary))}.`,
      ),
    key,
  );
}

function tile(column, threshold) {
  const { name, score, shifted, note } = column;
  const write = distinctly([score ?? 0, threshold], {
    write: (value, decimals) => value.toFixed(decimals),
    least: 2,
    most: 5,
  });
  return html(
    "section.panel",
    { class: shifted && "flagged" },
    html(
      "header.spread",
      html("h3", name),
      score != null && badge(shifted && "warning", `${shifted ? "shifted," : "score"} ${write(score)}`),
    ),
    distributions(column),
    note && html("p.hint", sentence(note)),
  );
}
