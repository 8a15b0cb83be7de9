// A model's targets. The card and the report are about the first, and hold the same for the others.

import { html } from "../dom.js";
import { METRICS, figure } from "../format.js";
import { panel, table } from "../parts.js";
import { bestNaiveBaseline } from "../scores.js";
import { targetsOf } from "../targets.js";

/** For each target, the {card, report} that a model of that target alone would have. */
export const byTarget = (card, report) =>
  targetsOf(card).map((own, at) => ({ card: { ...card, ...own }, report: targetsOf(report)[at] }));

export function targetsPanel(targets) {
  const row = ({ card: { target, score } }) => [
    target.name,
    [html("b", figure(score.error)), html("div.hint", METRICS[score.metric])],
    figure(bestNaiveBaseline(score)?.value),
    figure(score.rows),
  ];
  const numbers = ["Error", "Baseline", "Rows"].map((numbers) => ({ numbers }));
  return panel(
    `${targets.length} targets`,
    "One model predicts them all. Each is measured on the held-out rows that have it, beside its best naive baseline.",
    table("Targets", ["Target", ...numbers], targets.map(row)),
  );
}
