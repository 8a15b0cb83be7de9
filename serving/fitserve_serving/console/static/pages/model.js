// The frame around a model's pages: its name, its state and the tabs.

import { get } from "../api.js";
import { html } from "../dom.js";
import { badge, callout, command, empty, heading, message } from "../parts.js";
import { drift } from "./drift.js";
import { canaryOf, pageOf, purpose, states } from "./facts.js";
import { network } from "./network.js";
import { playground } from "./playground.js";
import { report } from "./report.js";
import { versions } from "./versions.js";

const served = (model) => (model.card ? [model.serving, model.card.created] : [model.state, model.versions.length]);
const stored = (model) => [model.versions, model.released, model.canary, model.rollback_target];
const whenServed = (draw) => (model) => (model.card ? draw(model) : notServed(model));

const TABS = new Map([
  ["playground", { label: "Playground", watch: served, draw: whenServed(playground) }],
  ["network", { label: "Network", watch: served, draw: whenServed(network) }],
  ["report", { label: "Training", watch: stored, draw: report }],
  ["drift", { label: "Drift", watch: (model) => [served(model), model.drift], draw: whenServed(drift) }],
  ["versions", { label: "Versions", watch: stored, draw: versions }],
]);

export function modelPage(name, wanted, version) {
  const key = TABS.has(wanted) ? wanted : "playground";
  const { label, watch, draw } = TABS.get(key);
  return {
    title: `${label} · ${name}`,
    load: () => get(`models/${name}`),
    parts: [
      {
        watch: ({ traffic, drift, card, ...rest }) => rest,
        draw: (model) => [top(model), troubles(model), tabs(name, key)],
      },
      { watch, draw: (model) => draw(model, version) },
    ],
  };
}

const top = (model) =>
  html(
    "header.top",
    html("a.back", { href: "#/" }, "← Models"),
    html(
      "div.title",
      heading(model.name),
      html("div.badges", model.released && badge(null, `v${model.released}`), states(model)),
    ),
    html("p.muted", purpose(model), model.canary && ` · ${canaryOf(model)}`),
  );

function troubles(model) {
  const fallback = model.serving && model.serving !== model.released && ` Version ${model.serving} answers meanwhile.`;
  const isBroken = model.error && model.state !== "unreleased";
  return [
    isBroken && callout("bad", html("b", "The release does not answer: "), message(model.error), fallback),
    model.canary_error && callout("bad", html("b", "The canary does not answer: "), message(model.canary_error)),
  ];
}

function tabs(name, current) {
  const tab = ([key, { label }]) =>
    html("a", { href: pageOf(name, key), id: `tab-${key}`, "aria-current": key === current && "page" }, label);
  return html("nav.tabs", { "aria-label": "Pages of this model" }, [...TABS].map(tab));
}

function notServed({ name, state, versions, rollback_target }) {
  if (state === "loading") return empty("Loading", "The model server is loading it. This page follows by itself.");
  if (state === "unreachable") {
    return empty("The model server does not answer", "Check that it runs at the address given to --backend.");
  }
  if (state === "unreleased") {
    const promotion = command(`fitserve promote ${name} ${versions.at(-1)?.version ?? "VERSION"}`);
    return empty("Nothing is released", "A stored version answers requests only once it is released.", promotion);
  }
  return rollback_target
    ? empty("It cannot answer", `Go back to version ${rollback_target}:`, command(`fitserve rollback ${name}`))
    : empty(
        "It cannot answer",
        "Train or add it again, or release another version.",
        command(`fitserve models ${name}`),
      );
}
