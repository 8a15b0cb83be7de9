// The few figures that say how good a version is, each beside its baseline.

import { html } from "../dom.js";
import { distinctly, errorName, figure, percent, percents, sum } from "../format.js";
import { figures } from "../parts.js";
import { backtestOf, bestNaiveBaseline, foundAndMissed, heldOutRows, leadingRows } from "../scores.js";
import { classesOf } from "./classes.js";
import { standardError } from "./uncertainty.js";

export function headline(card, report) {
  const { score, target } = card;
  const classes = classesOf(card, report);
  const baseline = bestNaiveBaseline(score);
  const write = distinctly([score.error, baseline?.value], { most: 7 });
  const uncertainty = score.standard_error != null && `± ${standardError(score.standard_error)} standard error`;
  const error = [errorName(score), write(score.error), uncertainty || "mean squared error"];
  const entries = classes
    ? [...foundAndMissed(classes, target.positive), accuracy(classes, score), error]
    : [error, baseline && ["Best naive baseline", write(baseline.value), baseline.label], ...secondary(score)];
  return [
    figures(...entries),
    html("p.muted", target ? whichRows(card, classes) : `On the ${figure(score.rows)} points that it was fitted to.`),
  ];
}

const secondary = ({ metric, mase, mae, relative_error, forecast, uses }) => [
  !backtestOf({ uses }) &&
    forecast != null && ["As a forecast", figure(forecast), "latest rows, from the earlier ones"],
  mase != null && ["MASE", figure(mase, 3), "error over the usual change in a season"],
  mae != null && metric !== "mae" && ["MAE", figure(mae), "mean absolute error"],
  relative_error != null && ["Median relative error", percent(relative_error, 1), "half the rows are closer"],
];

function whichRows(card, classes) {
  const total = card.weight && classes && sum(classes.map((each) => each.rows));
  const weights = total && ` A row counts as often as its weight, so the classes add up to ${figure(total)}.`;
  const others = card.score.uses
    .slice(1)
    .map((use) => ` On ${heldOutRows(use, card)}, the error is ${figure(use.error)}.`);
  return [`These figures are of ${leadingRows(card)}.`, weights, others];
}

function accuracy(classes, score) {
  const rows = sum(classes.map((each) => each.rows));
  const commonest = classes.reduce((one, other) => (other.rows > one.rows ? other : one));
  const own = score.accuracy ?? sum(classes.map((each) => each.found)) / rows;
  const constant = score.constant_accuracy ?? commonest.rows / rows;
  const write = percents([own, constant]);
  return ["Accuracy", write(own), `against ${write(constant)} for always saying ${commonest.label}`];
}
