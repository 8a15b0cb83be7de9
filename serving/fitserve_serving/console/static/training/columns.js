// Each column's permutation feature importance, and how training read it.

import { bars } from "../charts/bars.js";
import { html } from "../dom.js";
import { METRICS, figure, plural } from "../format.js";
import { badge, panel, table } from "../parts.js";
import { leadingRows } from "../scores.js";

const MOST_IMPORTANT = 20;

export function importancePanel(card, { importance, importance_held_out }) {
  if (!importance) return null;
  const sample = importance_held_out ? `the ${leadingRows(card)}` : "the training rows";
  const rows = Object.entries(importance).map(([label, value]) => ({ label, value, text: figure(value, 3) }));
  rows.sort((one, other) => other.value - one.value);
  return panel(
    "Feature importance",
    `${METRICS[card.score.metric]} on a sample of ${sample} rises by this much when the column is shuffled.`,
    bars(rows.slice(0, MOST_IMPORTANT)),
    rows.length > MOST_IMPORTANT && html("p.muted", `And ${plural(rows.length - MOST_IMPORTANT, "column")} with less.`),
  );
}

export function columnsPanel({ columns }) {
  if (!columns) return null;
  const row = ({ name, role, note }) => [name, badge(role === "target" && "accent", role), html("span.muted", note)];
  return panel(
    "How each column was read",
    null,
    html("div.notes", table("Columns", ["Column", "Read as", "Found"], columns.map(row))),
  );
}
