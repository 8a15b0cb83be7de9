// What the overview and a model's pages both say about a model.

import { html } from "../dom.js";
import { figure } from "../format.js";
import { badge } from "../parts.js";

export const pageOf = (name, ...rest) => ["#/models", name, ...rest].join("/");

/** The released version's summary, or else the newest one's. */
export const mainVersion = (model) =>
  model.versions.find(({ version }) => version === model.released) ?? model.versions.at(-1) ?? {};

export function purpose(model) {
  const { kind, score } = mainVersion(model);
  if (model.target) {
    const classes = model.target.classes && `, one of ${model.target.classes.length} classes`;
    return ["Predicts ", html("b", model.target.name), classes];
  }
  const network = score ? "Network trained from a spec" : "Network with given weights";
  return { network, table: "Trained on a table", imported: "SavedModel made elsewhere" }[kind];
}

export const states = (model) => [
  badge(model.state),
  model.drift_state === "shifted" && badge("shifted", "inputs shifted"),
  model.canary && model.canary_state !== "ready" && badge(model.canary_state, `canary ${model.canary_state ?? "idle"}`),
];

export const canaryOf = ({ canary }) => canary && `Canary v${canary.version} takes ${figure(canary.percent)}%`;
