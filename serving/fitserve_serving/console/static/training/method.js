// How a model was tested, what is served, and how its networks learnt.

import { bars } from "../charts/bars.js";
import { lossCurve } from "../charts/loss.js";
import { html } from "../dom.js";
import { METRICS, duration, figure, listed, percent, plural, sentence } from "../format.js";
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

export function validationPanel({ score, weight }, { origins, remarks = [] }) {
  const time = backtestOf(score)?.columns[0];
  const facts = [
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

export function modelPanel(card, { future, updated, distillation }) {
  const { kind, score, target, forecast } = card;
  const facts = [
    forecast && aboutSeries(card),
    kind !== "imported" && score.learnt_rows && `It was trained on all ${plural(score.learnt_rows, "different row")}.`,
    future && `Past the last row, ${future}.`,
    target.interval && `Its prediction intervals are meant to hold ${percent(target.interval)} of true values.`,
    target.threshold && `The label is ${target.positive} from a probability of ${figure(target.threshold)} on.`,
    updated,
  ];
  return panel(
    "What is served",
    null,
    html("p", architecture(card, distillation)),
    distillation && distillationBars(distillation, score),
    bullets(facts.filter(Boolean)),
  );
}

function architecture({ kind, forecast, members, layers, score }, distillation) {
  if (kind === "imported") return "A network that was trained elsewhere, and calibrated here on labelled rows.";
  if (forecast) return `A forecast of the next ${plural(forecast.horizon, "step")} of ${stepOf(forecast)}.`;
  if (distillation?.served)
    return `A distilled student: one network with ${hiddenLayers(layers)}, which imitates its teacher.`;
  const why = distillation ? " A distilled student was tried, and could not match it." : "";
  // Format 1, which does not say how rows were held out, served no linear model.
  const linear = score.held_out ? ", and a linear model" : "";
  return `An ensemble of ${plural(members, "network")}, each with ${hiddenLayers(layers)}${linear}.${why}`;
}

function distillationBars({ served, networks, shares, ensemble_error, teacher_error, student_error }, score) {
  const names = { networks: plural(networks, "network"), linear: "a linear model", trees: "decision trees" };
  const parts = Object.entries(shares).filter(([, share]) => share > 0);
  const row = (label, value, isServed) => ({
    label: isServed ? `${label}, served` : label,
    value,
    tone: !isServed && "faint",
  });
  return html(
    "div.field",
    bars([
      row("Student", student_error, served),
      row("Teacher", teacher_error),
      row("Ensemble", ensemble_error, !served),
    ]),
    html(
      "p.hint",
      `${METRICS[score.metric]}, out of fold. The teacher is a weighted mean of `,
      `${listed(parts.map(([part, share]) => `${names[part]} (${percent(share)})`))}.`,
    ),
  );
}

function hiddenLayers(layers) {
  const sizes = layers.slice(0, -1).map(({ size }) => figure(size));
  if (sizes.length < 2) return sizes.length ? `a hidden layer of ${sizes[0]} units` : "no hidden layer";
  return `hidden layers of ${listed(sizes)} units`;
}

function aboutSeries({ forecast: { time, series, seasons, clock }, columns }) {
  const known = columns
    .map(({ name }) => name)
    .filter((name) => ![time, clock?.column, ...(series ?? [])].includes(name));
  return [
    series ? `It keeps the recent history of each ${listed(series)}` : "It keeps the recent history of one series",
    seasons ? `, with seasons of ${listed(seasons.map((steps) => figure(steps)))} steps.` : ".",
    known.length > 0 && ` It takes ${listed(known)} as known ahead.`,
  ];
}

export const lossPanel = ({ loss }) =>
  loss &&
  panel(
    "Loss",
    "What the folds' networks minimised as training went on: on their training rows, and on all held-out rows.",
    lossCurve(loss),
  );
