// Every model at a glance.

import { get } from "../api.js";
import { bars } from "../charts/bars.js";
import { html } from "../dom.js";
import { METRICS, figure, milliseconds, plural } from "../format.js";
import { command, empty, heading, message } from "../parts.js";
import { canaryOf, mainVersion, pageOf, purpose, states } from "./facts.js";

export const overviewPage = {
  title: "Models",
  load: () => get("models"),
  parts: [{ watch: (data) => data, draw: ({ models }) => [top(models), models.length ? list(models) : firstSteps()] }],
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
    command("fitserve train TABLE.csv --target COLUMN"),
    command("fitserve train"),
  );

const list = (models) => html("ul.models", models.map(entry));

function entry(model) {
  const { requests, errors, p50_ms, p99_ms } = model.traffic;
  const fact = (label, value, remark) => html("div", html("dt", label), html("dd", value), html("dd.muted", remark));
  const release = model.released ? `v${model.released}` : "–";
  const behind = model.serving && model.serving !== model.released && `v${model.serving} still answers`;
  return html(
    "li.panel",
    html(
      "div.identity",
      html("h2", html("a", { href: pageOf(model.name), id: `open-${model.name}` }, model.name)),
      html("p.muted", purpose(model)),
      html("div.badges", states(model)),
    ),
    html(
      "dl",
      error(mainVersion(model)),
      fact("Released", release, behind || canaryOf(model) || `${model.versions.length} stored`),
      fact("Requests", figure(requests), requests > 0 && plural(errors, "error")),
      fact("Median time", milliseconds(p50_ms), p99_ms != null && `p99 ${milliseconds(p99_ms)}`),
    ),
    model.error && html("p.reason", { class: model.state !== "unreleased" && "error" }, message(model.error)),
  );
}

function error({ kind, score }) {
  if (!score) {
    const why = kind === "network" ? "Nothing was trained, so there is none." : "Not measured.";
    return html("div.score", html("dt", "Error"), html("dd.muted", why));
  }
  const rows = [{ label: "This model", value: score.error }];
  if (score.constant != null) rows.push({ label: "Constant guess", value: score.constant, faint: true });
  return html("div.score", html("dt", `${METRICS[score.metric]}, lower is better`), html("dd", bars(rows)));
}
