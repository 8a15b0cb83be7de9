// What a version's figures do not show, and where it is weakest.

import { METRICS, duration, figure, listed, percent, plural } from "../format.js";
import { bullets, panel } from "../parts.js";
import { backtestOf, leadingRows } from "../scores.js";
import { classesOf } from "../training/classes.js";
import { hasDates, stepOf } from "../training/method.js";
import { isMeasured } from "../training/segments.js";
import { standardError } from "../training/uncertainty.js";

const MOST_SEGMENTS = 3;
const NOTABLE_RATIO = 1.2;

/** `live` are the version's live figures for this target, if it has any. */
export function limitsPanel(card, report, live) {
  const limits = card.target
    ? [ofRows(card), ofTime(card, report), ofSegments(card, report), ofClasses(card, report), ofInterval(card)]
    : [ofNetwork(card)];
  return panel("Before you rely on it", null, bullets([...limits.flat(), live && ofLiveRows(live)].filter(Boolean)));
}

function ofNetwork({ kind, score }) {
  if (score)
    return "Its loss is that of its own training points. No rows were held out, so its error on new ones is not known.";
  const origin =
    kind === "network" ? "Its weights were given" : "It was trained elsewhere, and added without labelled rows";
  return `${origin}. Nothing is known here of its data or its error.`;
}

function ofRows(card) {
  const { kind, score, columns, forecast } = card;
  const hasSubjects = score.uses.some(({ split }) => split === "group");
  return [
    `Its stated error is that of ${leadingRows(card)}, all from one table. On other data it may be higher.`,
    kind === "imported" && "The figures are too good if the network had learnt from any of those rows.",
    !score.held_out &&
      "Its rows were held out at random. If they are related by time or subject, the error is too low.",
    score.held_out && !backtestOf(score) && "It was not tested on rows from a later time.",
    hasSubjects && score.split !== "group" && "A new subject has an error of its own, which is under Errors.",
    forecast?.series && "No error is stated for a series that it has no history of.",
    !forecast && columns.length > 0 && "It was not tested beyond the ranges and categories under Data.",
  ];
}

function ofTime({ score, forecast }, report) {
  if (forecast)
    return `Its stated error is for up to ${plural(forecast.horizon, "step")} of ${stepOf(forecast)} past its history.`;
  const { horizon, columns } = backtestOf(score) ?? {};
  if (!horizon) return null;
  const reach = hasDates(report) ? duration(horizon) : `${figure(horizon)} in ${columns[0]}`;
  return `It was tested up to ${reach} past the rows that it had learnt from.`;
}

/** Each column's worst segment, if that is well above the whole and by over two standard errors. */
function ofSegments({ score }, { by }) {
  if (!by) return "This version keeps no errors by segment. To measure them, run fitserve evaluate with --by.";
  const isHigh = (each) =>
    isMeasured(each) && each.error > Math.max(NOTABLE_RATIO * score.error, score.error + 2 * each.standard_error);
  const worstFirst = (segments) => segments.toSorted((one, other) => other.error - one.error);
  const worst = by.flatMap(({ column, segments }) =>
    worstFirst(segments.filter(isHigh))
      .slice(0, 1)
      .map((each) => ({ ...each, column })),
  );
  const named = worstFirst(worst)
    .slice(0, MOST_SEGMENTS)
    .map(({ column, value, error }) => `${figure(error)} (${column}: ${value})`);
  const whole = `Its error is ${figure(score.error)} on all rows`;
  return named.length > 0 && `${whole}, but clearly higher in some segments: ${listed(named)}.`;
}

function ofClasses(card, report) {
  const classes = classesOf(card, report)?.filter(({ rows }) => rows > 0);
  const worst = classes?.reduce((one, other) => (other.recall < one.recall ? other : one));
  return (
    worst?.missed > 0 && `It misses ${percent(1 - worst.recall)} of the rows of ${worst.label}, its weakest class.`
  );
}

const ofInterval = ({ target: { interval } }) =>
  interval &&
  `Its intervals are meant to hold ${percent(interval)} of all true values. In one segment they may hold fewer.`;

function ofLiveRows({ metric, error, standard_error, stated, rows, coverage }) {
  const measured = figure(error) + (standard_error ? ` ± ${standardError(standard_error)}` : "");
  const against = stated.error == null ? "" : `, against the stated ${figure(stated.error)}`;
  const held = coverage == null ? "" : ` Its intervals held ${percent(coverage)} of them.`;
  return `On ${plural(rows, "live row")} its error was ${measured} (${METRICS[metric]})${against}.${held}`;
}
