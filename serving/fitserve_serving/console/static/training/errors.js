// One target's held-out errors: beside the baselines and the release before it, by class or value, and by horizon.

import { predictedAgainstActual } from "../charts/agreement.js";
import { bars } from "../charts/bars.js";
import { html } from "../dom.js";
import { METRICS, USES, distinctly, duration, figure, listed, percent, plural } from "../format.js";
import { panel } from "../parts.js";
import { backtestOf, baselineRows, heldOutRows, leadingRows } from "../scores.js";
import { classesOf, classesPanel, matrixPanel } from "./classes.js";
import { comparisonPanel } from "./comparisons.js";
import { hasDates, stepOf } from "./method.js";
import { thresholdPanel } from "./threshold.js";
import { standardError } from "./uncertainty.js";

const MOST_CLASSES_IN_HALF = 12;

/** `more` are panels that share the last rows with these. */
export function errorPanels(card, report, ...more) {
  const { score, target } = card;
  const { agreement, comparisons, horizons, thresholds } = report;
  const classes = classesOf(card, report);
  const matrix = classes && agreement && matrixPanel(agreement.counts, card);
  const isMatrixWide = classes?.length > MOST_CLASSES_IN_HALF;
  return [
    classes && classesPanel(classes, card),
    isMatrixWide && matrix,
    html(
      "div.halves",
      thresholds && thresholdPanel(thresholds, card),
      !isMatrixWide && matrix,
      score.uses.map((use) => baselinesPanel(use, card, report)),
      comparisons && comparisonPanel(score, comparisons),
      horizons?.length > 1 && horizonPanel(card, report),
      agreement && !target.classes && agreementPanel(agreement, card),
      more,
    ),
  ];
}

function baselinesPanel(use, card, { trimmed = [] }) {
  const { score } = card;
  const { split, error, standard_error, baselines, columns, new_subjects } = use;
  const by = columns ? `, by ${listed(columns)}` : "";
  const subjects =
    new_subjects != null &&
    score.uses.length > 1 &&
    ` ${new_subjects ? percent(new_subjects) : "None"} of them are of new subjects.`;
  const uncertainty = standard_error > 0 && ` This model's standard error is ${standardError(standard_error)}.`;
  return panel(
    `Error on ${USES[split]}`,
    [`${METRICS[score.metric]} on ${heldOutRows(use, card)}${by}.`, subjects, " Lower is better.", uncertainty],
    bars([{ label: "This model", value: error }, ...baselineRows(baselines)]),
    trimmed.filter((each) => each.split === split).map(withoutOutliers),
  );
}

const withoutOutliers = ({ outliers, baseline, error, baseline_error }) =>
  html(
    "div.field",
    html("h3", `Without ${plural(outliers, "outlier")}`),
    bars([{ label: "This model", value: error }, ...baselineRows({ [baseline]: baseline_error })]),
    html(
      "p.hint",
      "These bars have a scale of their own. ",
      "The gate judged by them, since a few rows that every model misses would hide any difference.",
    ),
  );

function agreementPanel(agreement, card) {
  const rows = leadingRows({ ...card, weight: null });
  return panel(
    "Predicted against actual",
    `The ${rows}, counted in bins${card.weight ? " without their weights" : ""}. The dashed line is a perfect fit.`,
    // Format 1, which does not say how rows were held out, counted outliers in its outer bins.
    predictedAgainstActual(agreement, card.target, !card.score.held_out),
  );
}

function horizonPanel(card, report) {
  const { score, forecast } = card;
  const backtest = backtestOf(score);
  const ends = report.horizons.flatMap(({ start, end }) => [start, end]);
  const write = distinctly(ends, { least: 2 });
  const isInDays = !forecast && hasDates(report);
  const label = (start, end) =>
    isInDays ? duration(start, end) : start === end ? write(end) : `${write(start)} to ${write(end)}`;
  const unit = forecast ? `, in steps of ${stepOf(forecast)}` : isInDays ? "" : `, in ${backtest.columns[0]}`;
  const isPast = ({ start }) => start > forecast?.horizon;
  const row = (each) => ({ label: label(each.start, each.end), value: each.error, tone: isPast(each) && "faint" });
  return panel(
    "Error by horizon",
    [
      `${METRICS[score.metric]} on the ${heldOutRows(backtest, card)}, by how far ahead they lay${unit}.`,
      report.horizons.some(isPast) && " Grey bars are of further ones, past its horizon.",
    ],
    bars(report.horizons.map(row)),
  );
}
