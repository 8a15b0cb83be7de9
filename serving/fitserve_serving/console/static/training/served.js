// What kind of model answers for a version: a student, an ensemble, a forecast or an imported network.

import { bars } from "../charts/bars.js";
import { html } from "../dom.js";
import { METRICS, figure, listed, percent, plural } from "../format.js";
import { bullets, panel } from "../parts.js";
import { aboutCopies } from "../scores.js";
import { stepOf } from "./method.js";

export function servedPanel(card, { future, updated, distillation, combination }) {
  const { kind, target, forecast } = card;
  const facts = [
    combination,
    forecast && aboutSeries(card),
    kind === "table" && aboutTraining(card),
    future && `Past the last row, ${future}.`,
    target.interval && `Its prediction intervals are meant to hold ${percent(target.interval)} of true values.`,
    target.threshold && `The label is ${target.positive} from a probability of ${figure(target.threshold)} on.`,
    updated,
  ];
  return panel(
    "What is served",
    null,
    html("p", architecture(card, distillation)),
    distillation && distillationBars(distillation, card),
    bullets(facts.filter(Boolean)),
  );
}

function architecture({ kind, target, forecast, members, layers, score }, distillation) {
  if (kind === "imported")
    return target.classes
      ? "A network that was trained elsewhere. Its probabilities are its own, and were not recalibrated."
      : "A network that was trained elsewhere. Its values are its own, and the labelled rows calibrated the intervals.";
  if (forecast)
    return [
      `A forecast of the next ${plural(forecast.horizon, "step")} of ${stepOf(forecast)}. `,
      "It is a weighted mean of neural networks, a linear model and classical methods such as exponential smoothing. ",
      "The backtest chose the weights.",
    ];
  const networks = distillation?.served
    ? `A distilled student: one network with ${hiddenLayers(layers)}, which learnt to imitate a larger teacher.`
    : `An ensemble of ${plural(members, "network")}, each with ${hiddenLayers(layers)}.`;
  // Format 1, which does not say how rows were held out, served no linear model.
  return [networks, score.held_out && " A linear model is blended in as far as that helped on held-out rows."];
}

function distillationBars(distillation, card) {
  const { served, networks, shares, ensemble_error, teacher_error, student_error } = distillation;
  const names = { networks: plural(networks, "network"), linear: "a linear model", trees: "decision trees" };
  const parts = Object.entries(shares).filter(([, share]) => share > 0);
  const row = (label, value, isServed) => ({
    label: isServed ? `${label}, served` : label,
    value,
    tone: !isServed && "faint",
  });
  return html(
    "div.field",
    !served && html("p", whyNotTheStudent(distillation, card)),
    bars([
      row("Student", student_error, served),
      row("Teacher", teacher_error),
      row("Ensemble", ensemble_error, !served),
    ]),
    html(
      "p.hint",
      `${METRICS[card.score.metric]} of each fold's own models, in which one network stands for the ensemble. `,
      parts.length > 1
        ? `The teacher blends ${listed(parts.map(([part, share]) => `${names[part]} (${percent(share)})`))}.`
        : `The teacher is ${names[parts[0][0]]} alone.`,
    ),
  );
}

/** The bars are of the folds' students and of one target, so they alone may make the student look good enough. */
function whyNotTheStudent({ shortfall }, { score: { metric }, other_targets }) {
  // The shortfall is of the loss, which is the square of these two metrics.
  const gap = ["rmse", "rmsle"].includes(metric) ? Math.sqrt(1 + shortfall) - 1 : shortfall;
  const size = `${percent(Math.abs(gap), 1)} ${gap < 0 ? "below" : "above"}`;
  const error = `its error was expected to be ${size} the ensemble's`;
  return other_targets?.length > 0
    ? `A distilled student fell short on at least one target. On this one, ${error}.`
    : `A distilled student fell short: ${error}.`;
}

function hiddenLayers(layers) {
  const sizes = layers.slice(0, -1).map(({ size }) => figure(size));
  if (sizes.length < 2) return sizes.length ? `a hidden layer of ${sizes[0]} units` : "no hidden layer";
  return `hidden layers of ${listed(sizes)} units`;
}

function aboutTraining(card) {
  const { learnt_rows } = card.score;
  if (!learnt_rows) return null;
  const rows = plural(learnt_rows, "different row");
  const learnt =
    card.other_targets?.length > 0
      ? `All targets share the hidden layers. This one was learnt from the ${rows} that have it.`
      : `It was trained on all ${rows}.`;
  return [learnt, aboutCopies(card)];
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
