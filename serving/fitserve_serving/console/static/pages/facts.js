// What several pages say about a model and its versions.

import { html } from "../dom.js";
import { moment, sentence } from "../format.js";
import { bullets, callout } from "../parts.js";

export const pageOf = (name, ...rest) => ["#/models", name, ...rest].join("/");

/** The released version's summary, or else the newest one's. */
export const mainVersion = (model) =>
  model.versions.find(({ version }) => version === model.released) ?? model.versions.at(-1) ?? {};

export const isHeldBack = ({ objections }) => objections?.length > 0;

export const roleOf = ({ released, canary, shadow }, version) =>
  version === released ? "released" : version === canary?.version ? "canary" : version === shadow ? "shadow" : null;

/** The gate's objections to a version, and training's warnings. */
export function objectionsAndWarnings({ released }, { version, objections = [], warnings = [] }) {
  const verdict = version === released ? "is released, though training held it back" : "was held back by training";
  return [
    objections.length > 0 &&
      callout("bad", html("b", `Version ${version} ${verdict}.`), bullets(objections.map(sentence))),
    warnings.map((warning) => callout("warning", warning)),
  ];
}

export function versionChooser(model, versions, chosen, choose) {
  function option(summary) {
    const { version, created } = summary;
    const text = [`v${version}`, roleOf(model, version), isHeldBack(summary) && "held back", created && moment(created)]
      .filter(Boolean)
      .join(" · ");
    return html("option", { value: version, selected: version === chosen }, text);
  }
  const onchange = (event) => choose(Number(event.target.value));
  return html(
    "label.inline",
    "Version",
    html("select", { id: "version", onchange }, versions.toReversed().map(option)),
  );
}
