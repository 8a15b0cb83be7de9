// Every model at a glance.

import { get } from "../api.js";
import { bars } from "../charts/bars.js";
import { fitserve, message } from "../commands.js";
import { html } from "../dom.js";
import { errorName, figure, milliseconds, plural, sentence } from "../format.js";
import { callout, empty, fact, heading } from "../parts.js";
import { bestNaiveBaseline, foundInOneLine } from "../scores.js";
import { targetsOf } from "../targets.js";
import { pageOf } from "./facts.js";
import { challengersOf, purpose, shownVersion, stateBadges } from "./status.js";

const MOST_TARGETS = 3;

export const overviewPage = {
  title: "Models",
  load: () => get("models"),
  parts: [
    {
      watch: (data) => data,
      draw: ({ models, store_error }) => [
        top(models),
        store_error &&
          callout("bad", message(sentence(store_error)), " What is loaded answers until the gateway stops."),
        models.length ? list(models, store_error) : !store_error && firstSteps(),
      ],
      isReadOnly: true,
    },
  ],
};

function top(models) {
  const ready = models.filter((model) => model.state === "ready").length;
  const requests = models.reduce((sum, model) => sum + model.traffic.requests, 0);
  const summary = `${ready} of ${models.length} ready · ${plural(requests, "request")} since the gateway started`;
  return html("header.top", heading("Models"), models.length > 0 && html("p.muted", summary));
}

const firstSteps = () =>
  empty(
    "No models yet",
    "Train one on a table of your own, or train the built-in networks. It appears here without a restart.",
    fitserve("train TABLE.csv --target COLUMN"),
    fitserve("train"),
  );

const list = (models, sharedError) =>
  html(
    "ul.models",
    models.map((model) => entry(model, sharedError)),
  );

function entry(model, sharedError) {
  const problems = new Set([model.error, model.store_error].filter((each) => each && each !== sharedError));
  const { requests, errors, p50_ms, p99_ms } = model.traffic;
  const release = model.released ? `v${model.released}` : "–";
  const behind = model.serving && model.serving !== model.released && `v${model.serving} still answers`;
  const stored = !model.store_error && `${model.versions.length} stored`;
  return html(
    "li.panel",
    html(
      "div.identity",
      html("h2", html("a", { href: pageOf(model.name), id: `open-${model.name}` }, model.name)),
      html("p.muted", purpose(model)),
      html("div.badges", stateBadges(model)),
    ),
    html(
      "dl",
      html("div.score", scores(model)),
      fact("Released", release, behind || challengersOf(model) || stored),
      fact("Requests", figure(requests), requests > 0 && plural(errors, "error")),
      fact("Median time", milliseconds(p50_ms), p99_ms != null && `p99 ${milliseconds(p99_ms)}`),
    ),
    [...problems].map((each) => html("p.reason", { class: model.state !== "unreleased" && "error" }, message(each))),
  );
}

function scores(model) {
  const summary = shownVersion(model);
  if (!summary.score) {
    const why = summary.kind === "network" ? "Nothing was trained, so there is none." : "Not measured.";
    return [html("dt", "Error"), html("dd.muted", why)];
  }
  const parts = targetsOf(summary);
  const whose = summary.version === model.released ? "This model" : `Version ${summary.version}`;
  const rest = parts.length - MOST_TARGETS;
  return [
    parts.slice(0, MOST_TARGETS).map((part) => part.score && errorBars(part, whose, parts.length > 1)),
    rest > 0 && html("dd.muted", `And ${plural(rest, "more target")}.`),
  ];
}

function errorBars({ target, score, live_error }, whose, isNamed) {
  const rows = [
    { label: live_error == null ? whose : "As stated", value: score.error },
    live_error != null && { label: "Live", value: live_error, tone: "second" },
    bestNaiveBaseline(score),
  ];
  const found = foundInOneLine(score, target?.positive);
  return [
    html("dt", isNamed && [html("b", target.name), ": "], `${errorName(score)}, lower is better`),
    html("dd", bars(rows.filter(Boolean))),
    found && html("dd.muted", found),
  ];
}
