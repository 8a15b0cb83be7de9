// Every model at a glance.

import { get } from "../api.js";
import { bars } from "../charts/bars.js";
import { fitserve, message } from "../commands.js";
import { html } from "../dom.js";
import { errorName, figure, milliseconds, plural } from "../format.js";
import { empty, fact, heading } from "../parts.js";
import { bestNaiveBaseline, foundInOneLine } from "../scores.js";
import { mainVersion, pageOf } from "./facts.js";
import { challengersOf, purpose, stateBadges } from "./status.js";

export const overviewPage = {
  title: "Models",
  load: () => get("models"),
  parts: [
    {
      watch: (data) => data,
      draw: ({ models }) => [top(models), models.length ? list(models) : firstSteps()],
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

const list = (models) => html("ul.models", models.map(entry));

function entry(model) {
  const { requests, errors, p50_ms, p99_ms } = model.traffic;
  const release = model.released ? `v${model.released}` : "–";
  const behind = model.serving && model.serving !== model.released && `v${model.serving} still answers`;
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
      errorBars(model),
      fact("Released", release, behind || challengersOf(model) || `${model.versions.length} stored`),
      fact("Requests", figure(requests), requests > 0 && plural(errors, "error")),
      fact("Median time", milliseconds(p50_ms), p99_ms != null && `p99 ${milliseconds(p99_ms)}`),
    ),
    model.error && html("p.reason", { class: model.state !== "unreleased" && "error" }, message(model.error)),
  );
}

function errorBars(model) {
  const { version, kind, score } = mainVersion(model);
  if (!score) {
    const why = kind === "network" ? "Nothing was trained, so there is none." : "Not measured.";
    return html("div.score", html("dt", "Error"), html("dd.muted", why));
  }
  const live = version === model.serving ? model.live_error : null;
  const rows = [
    { label: live == null ? "This model" : "As stated", value: score.error },
    live != null && { label: "Live", value: live, tone: "second" },
    bestNaiveBaseline(score),
  ];
  const found = foundInOneLine(score, model.target?.positive);
  return html(
    "div.score",
    html("dt", `${errorName(score)}, lower is better`),
    html("dd", bars(rows.filter(Boolean))),
    found && html("dd.muted", found),
  );
}
