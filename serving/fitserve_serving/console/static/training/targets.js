// A model's targets. The card and the report are about the first, and hold the same for the others.

import { errorName, figure, percent } from "../format.js";
import { panel, table } from "../parts.js";
import { bestNaiveBaseline } from "../scores.js";
import { targetsOf } from "../targets.js";

/** For each target, the {card, report} that a model of that target alone would have. */
export const byTarget = (card, report) =>
  targetsOf(card).map((own, at) => ({ card: { ...card, ...own }, report: targetsOf(report)[at] }));

export function targetsPanel(targets) {
  const row = ({ card: { target, score } }) => [
    target.name,
    errorName(score),
    figure(score.error),
    figure(bestNaiveBaseline(score)?.value),
    score.accuracy == null ? "–" : percent(score.accuracy, 1),
    figure(score.rows),
  ];
  const numbers = ["Error", "Best naive baseline", "Accuracy", "Rows"].map((numbers) => ({ numbers }));
  return panel(
    `${targets.length} targets`,
    "One model predicts them all. Each is measured on the held-out rows that have it.",
    table("Targets", ["Target", "Measured by", ...numbers], targets.map(row)),
  );
}
