// The frame around a model's pages: its name, its state and the tabs.

import { get } from "../api.js";
import { fitserve, message } from "../commands.js";
import { html } from "../dom.js";
import { badge, callout, empty, heading } from "../parts.js";
import { pageOf } from "./facts.js";
import { live } from "./live.js";
import { network } from "./network.js";
import { playground } from "./playground.js";
import { challengersOf, purpose, stateBadges } from "./status.js";
import { training } from "./training.js";
import { chosenVersion, objectionsCallout, versions } from "./versions.js";

// What each tab watches. See main.js.
const stored = (model) => [model.versions, model.released, model.canary, model.shadow, model.rollback_target];
const judged = (model) => [stored(model), model.advice];
const served = (model) => (model.card ? [model.serving, model.card.created] : [model.state, judged(model)]);
const allButTraffic = ({ traffic, ...rest }) => rest;

const whenServed = (draw) => (model, _, memory) => (model.card ? draw(model) : notServed(model, memory));

const TABS = new Map([
  [
    "playground",
    { label: "Playground", watch: (model) => [served(model), model.canary], draw: whenServed(playground) },
  ],
  ["network", { label: "Network", watch: served, draw: whenServed(network) }],
  ["report", { label: "Training", watch: stored, draw: training }],
  ["live", { label: "Live", watch: allButTraffic, draw: whenServed(live), isReadOnly: true }],
  ["versions", { label: "Versions", watch: judged, draw: versions }],
]);

export function modelPage(name, wanted, version) {
  const key = TABS.has(wanted) ? wanted : "playground";
  const tab = TABS.get(key);
  const memory = {};
  return {
    title: `${tab.label} · ${name}`,
    load: () => get(`models/${name}`),
    parts: [
      { watch: allButTraffic, draw: (model) => [top(model), errorCallouts(model), tabs(name, key)], isReadOnly: true },
      { ...tab, draw: (model) => tab.draw(model, version, memory) },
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
      html("div.badges", model.released && badge(null, `v${model.released}`), stateBadges(model)),
    ),
    html("p.muted", purpose(model), challengersOf(model) && ` · ${challengersOf(model)}`),
  );

function errorCallouts(model) {
  const fallback = model.serving && model.serving !== model.released && ` Version ${model.serving} answers meanwhile.`;
  const isBroken = model.error && model.state !== "unreleased";
  return [
    isBroken && callout("bad", html("b", "The release does not answer: "), message(model.error), fallback),
    model.canary_error && callout("bad", html("b", "The canary does not answer: "), message(model.canary_error)),
    model.shadow_error && callout("bad", html("b", "The shadow does not answer: "), message(model.shadow_error)),
    model.store_error &&
      model.store_error !== model.error &&
      callout("bad", html("b", "The release cannot be read: "), message(model.store_error)),
  ];
}

function tabs(name, current) {
  const tab = ([key, { label }]) =>
    html("a", { href: pageOf(name, key), id: `tab-${key}`, "aria-current": key === current && "page" }, label);
  return html("nav.tabs", { "aria-label": "Pages of this model" }, [...TABS].map(tab));
}

function notServed(model, memory) {
  const { name, state, versions, rollback_target } = model;
  if (state === "loading") return empty("Loading", "The model server is loading it. This page follows by itself.");
  if (state === "unreachable") {
    return empty("The model server does not answer", "Check that it runs at the address given to --backend.");
  }
  if (state === "unreleased") {
    const version = chosenVersion(model, memory);
    const next = version
      ? fitserve(`promote ${name} ${version}`)
      : html("a", { href: pageOf(name, "versions") }, "See its versions");
    return [
      !version && objectionsCallout(model, versions.at(-1)?.version),
      empty("Nothing is released", "A stored version answers requests only once it is released.", next),
    ];
  }
  return rollback_target
    ? [
        objectionsCallout(model, rollback_target),
        empty("It cannot answer", `Go back to version ${rollback_target}:`, fitserve(`rollback ${name}`)),
      ]
    : empty("It cannot answer", "Train or add it again, or release another version.", fitserve(`models ${name}`));
}
