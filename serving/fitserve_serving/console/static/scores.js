// Reading a version's score.

import { capitalised, figure, plural } from "./format.js";

const LINEAR = "a linear model";

/** As rows for `bars`, the best first. */
export const baselineRows = (baselines) =>
  Object.entries(baselines)
    .filter(([, value]) => value != null)
    .map(([name, value]) => ({ label: capitalised(name), value, tone: "faint" }))
    .sort((one, other) => one.value - other.value);

/** The best baseline that takes no model. For a forecast that is seldom the constant guess. */
export const bestNaiveBaseline = ({ uses, constant }) =>
  baselineRows({ "a constant guess": constant, ...uses?.[0].baselines, [LINEAR]: null })[0];

/** The one of a score's `uses` that is about later rows, if there is one. */
export const backtestOf = ({ uses }) => uses?.find(({ split }) => split === "time");

/** The rows of one of the `uses` in a card's score, in words, such as "300 later rows of new subjects". */
export function heldOutRows({ split, rows }, { kind, score, forecast, weight }) {
  // A forecast's backtest predicts a row from several origins, so it can count more than the table has.
  if (forecast) return plural(rows, "backtest forecast");
  const which = backtestOf(score) ? "later" : kind === "imported" ? "labelled" : "held-out";
  const ofSubjects = { group: " of new subjects", known: " of known subjects" }[split] ?? "";
  return plural(rows, `${which} row`) + ofSubjects + (weight ? ` (weighted by ${weight})` : "");
}

/** The same for the rows behind the headline, which most of a report is about. */
export const leadingRows = (card) => heldOutRows(card.score, card);

/** Why a version seems to have learnt from fewer rows than it was tested on, if it does. */
export const aboutCopies = ({ score, forecast }) =>
  !forecast && score.learnt_rows < score.rows && " Rows with the same inputs are counted once here.";

/** Of two classes, the rarer is usually the one that is looked for. Each has a `label` and its `rows`. */
const rarerOf = (classes, positive) =>
  classes?.length === 2
    ? (classes.find(({ label }) => label === positive) ?? classes.toSorted((one, other) => one.rows - other.rows)[0])
    : null;

/** The rarer class's true positives, false negatives and false positives, as entries for `figures`. */
export function foundAndMissed(classes, positive) {
  const { label, rows, found, false_alarms } = rarerOf(classes, positive) ?? {};
  if (label === undefined) return [];
  return [
    ["Found", figure(found), `of ${plural(rows, "row")} of ${label}`],
    ["Missed", figure(rows - found), `rows of ${label}`],
    ["False alarms", figure(false_alarms), `other rows labelled ${label}`],
  ];
}

/** The same in one line, for a stated score. It says so, because a live error may stand beside it. */
export function foundInOneLine({ classes }, positive) {
  const { label, rows, found, false_alarms } = rarerOf(classes, positive) ?? {};
  const alarms = plural(false_alarms, "false alarm");
  return label && `In validation it found ${figure(found)} of ${figure(rows)} rows of ${label}, with ${alarms}`;
}
