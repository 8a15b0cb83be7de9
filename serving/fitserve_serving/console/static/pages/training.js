// How a version was trained, and how good it is.

import { get } from "../api.js";
import { fill, html } from "../dom.js";
import { onceLoaded } from "../failures.js";
import { empty } from "../parts.js";
import { columnsPanel, importancePanel } from "../training/columns.js";
import { errorPanels } from "../training/errors.js";
import { headline } from "../training/headline.js";
import { lossPanel, validationPanel } from "../training/method.js";
import { networkPanels } from "../training/network.js";
import { segmentPanels } from "../training/segments.js";
import { servedPanel } from "../training/served.js";
import { byTarget, targetsPanel } from "../training/targets.js";
import { objectionsAndWarnings, mainVersion, pageOf, versionChooser } from "./facts.js";

const SEGMENTS_IN_VIEW = 6;

export function training(model, version = mainVersion(model).version) {
  if (!version) return empty("No version is stored", "A report comes with each trained version.");
  const choose = (chosen) => (location.hash = pageOf(model.name, "report", chosen));
  const draw = ({ card, report }) => [objectionsAndWarnings(model, { ...card, version }), sections(card, report)];
  return [
    versionChooser(model, model.versions, version, choose),
    onceLoaded(() => get(`models/${model.name}/versions/${version}`), draw),
  ];
}

function sections(card, report) {
  if (card.target) return ofTargets(byTarget(card, report));
  if (card.score) return [headline(card, report), networkPanels(card, report)];
  return card.kind === "network"
    ? empty("Nothing was trained", "The spec gives this network's weights. The Network tab shows each of them.")
    : empty("It was trained elsewhere", "It was added without labelled rows, so nothing was measured.");
}

/** Of several targets, one is shown at a time, below a table of them all. */
function ofTargets(targets) {
  const shown = html("div.stack", ofTarget(targets[0]));
  if (targets.length === 1) return shown;
  const onchange = (event) => fill(shown, ofTarget(targets[event.target.selectedIndex]));
  const options = targets.map(({ card }) => html("option", card.target.name));
  return [targetsPanel(targets), html("label.inline", "Target", html("select", { onchange }, options)), shown];
}

const ofTarget = ({ card, report }) => [
  headline(card, report),
  html("div.halves", validationPanel(card, report), servedPanel(card, report)),
  errorPanels(card, report, importancePanel(card, report), lossPanel(report)),
  segmentPanels(card, report, SEGMENTS_IN_VIEW),
  columnsPanel(report),
];
