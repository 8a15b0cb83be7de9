// How a version was trained, and how good it is.

import { get } from "../api.js";
import { confusionMatrix, predictedAgainstActual } from "../charts/agreement.js";
import { bars } from "../charts/bars.js";
import { fittedCurve } from "../charts/fit.js";
import { lossCurve } from "../charts/loss.js";
import { html } from "../dom.js";
import { METRICS, figure, moment, percent, plural } from "../format.js";
import { badge, empty, figures, later, panel, table } from "../parts.js";
import { mainVersion, pageOf } from "./facts.js";

const MOST_IMPORTANT = 20;

export function report(model, version = mainVersion(model).version) {
  if (!version) return empty("No version is stored", "A report comes with each trained version.");
  return [chooser(model, version), later(get(`models/${model.name}/versions/${version}`), sections)];
}

function chooser({ name, versions, released }, chosen) {
  const option = ({ version, created }) =>
    html(
      "option",
      { value: version, selected: version === chosen },
      [`v${version}`, version === released && "released", created && moment(created)].filter(Boolean).join(" · "),
    );
  const onchange = (event) => (location.hash = pageOf(name, "report", event.target.value));
  return html(
    "label.inline",
    "Version",
    html("select", { id: "version", onchange }, versions.toReversed().map(option)),
  );
}

function sections({ card, report }) {
  if (!card.score) {
    return card.kind === "network"
      ? empty("Nothing was trained", "The spec gives this network's weights. The Network tab shows each of them.")
      : empty("It was trained elsewhere", "This version was added as a finished SavedModel, so it has no report.");
  }
  const { loss, curve, agreement, importance, columns } = report;
  const charts = [
    curve &&
      panel(
        "Fitted curve",
        "The network's output over its training points. Replay it to watch it learn.",
        fittedCurve(curve),
      ),
    agreement && agreementPanel(agreement, card.target),
    loss && panel("Loss", lossRemark(card), lossCurve(loss)),
    card.target && comparison(card.score),
    importance && importancePanel(importance, card.score),
  ];
  return [headline(card), html("div.halves", charts), columns && columnsPanel(columns)];
}

function headline({ score, target }) {
  const doubt = score.standard_error != null && `± ${figure(score.standard_error, 2)} standard error`;
  return figures(
    [METRICS[score.metric], figure(score.error), doubt || "mean squared error"],
    score.constant != null && ["Constant guess", figure(score.constant), "always giving the same answer"],
    score.accuracy != null && ["Accuracy", percent(score.accuracy, 1), "labelled rightly"],
    score.forecast != null && ["As a forecast", figure(score.forecast), "latest rows, from the earlier ones"],
    ["Rows", figure(score.rows), target ? "each held out once" : "the points it was fitted to"],
  );
}

function lossRemark({ target }) {
  if (!target) return "Mean squared error on the training points.";
  const measure = target.classes ? "Cross-entropy" : "Squared error of the standardised target";
  return `${measure} as training went on.`;
}

const agreementPanel = (agreement, target) =>
  target.classes
    ? panel(
        "Confusion matrix",
        "Held-out rows. Those on the diagonal were labelled rightly.",
        confusionMatrix(agreement, target),
      )
    : panel(
        "Predicted against actual",
        "How many held-out rows fall where. The dashed line is a perfect fit.",
        predictedAgainstActual(agreement, target),
      );

function comparison({ metric, error, linear, constant }) {
  const rows = [
    { label: "This model", value: error },
    { label: "Linear model", value: linear, faint: true },
    { label: "Constant guess", value: constant, faint: true },
  ];
  const about = `${METRICS[metric]} on the same held-out rows. Lower is better.`;
  return panel("Beside simpler models", about, bars(rows.filter((row) => row.value != null)));
}

function importancePanel(importance, score) {
  const rows = Object.entries(importance).map(([label, value]) => ({ label, value, text: figure(value, 3) }));
  rows.sort((one, other) => other.value - one.value);
  return panel(
    "Which columns matter",
    `${METRICS[score.metric]} rises by this much on held-out rows when the column is shuffled.`,
    bars(rows.slice(0, MOST_IMPORTANT)),
    rows.length > MOST_IMPORTANT && html("p.muted", `And ${plural(rows.length - MOST_IMPORTANT, "column")} with less.`),
  );
}

function columnsPanel(columns) {
  const row = ({ name, role, note }) => [name, badge(role === "target" && "canary", role), html("span.muted", note)];
  return panel("How each column was read", null, table("Columns", ["Column", "Read as", "Found"], columns.map(row)));
}
