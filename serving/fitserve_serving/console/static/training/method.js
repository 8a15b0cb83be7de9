// How a model was tested, and how its networks learnt.

import { lossCurve } from "../charts/loss.js";
import { html } from "../dom.js";
import { duration, figure, listed, plural, sentence } from "../format.js";
import { bullets, panel } from "../parts.js";
import { backtestOf } from "../scores.js";

/** Whether the backtest's time is a date, so that its distances are in days. */
export const hasDates = ({ origins }) => /^\d{4}-\d\d-\d\d/.test(origins?.[0]);

/** A forecast's step in words. */
export function stepOf({ is_date, months, step, time, clock }) {
  if (months) return plural(months, "month");
  if (is_date) return duration(step);
  return clock ? `${figure(step * clock.parts)} ${clock.column}` : `${figure(step)} ${time}`;
}

export function validationPanel(card, { origins, remarks = [] }) {
  const { score, weight } = card;
  const time = backtestOf(score)?.columns[0];
  const facts = [
    scheme(card),
    time &&
      origins && [
        "The backtest's folds were trained up to ",
        html("b", time),
        ` ${listed(origins)}, and were tested on the rows after.`,
      ],
    weight && ["In errors, shares and the counts of classes, each row counts as much as its ", html("b", weight), "."],
    ...remarks.map(sentence),
  ];
  const how = score.held_out ?? "Held out: random rows, by cross-validation.";
  return panel("How it was tested", null, html("p", how), bullets(facts.filter(Boolean)));
}

function scheme({ kind, score, forecast }) {
  if (forecast) return "This is a rolling-origin backtest: each forecast saw only the history up to its origin.";
  if (kind === "imported" || backtestOf(score)) return null;
  return score.split === "group"
    ? "This is grouped cross-validation: each subject was predicted by a model that was trained on other subjects."
    : "This is cross-validation: each row was predicted by a model that was trained on other rows.";
}

export const lossPanel = ({ loss, distillation }) =>
  loss &&
  panel(
    "Loss",
    [
      "What the folds' networks minimised as training went on: on their training rows, and on all held-out rows.",
      distillation?.served && " They are part of the teacher, and the student learnt afterwards.",
    ],
    lossCurve(loss),
  );
