// The page that `fitserve report` writes for a reviewer. All that it shows is embedded in it, so it asks no server.

import { fill, html } from "../dom.js";
import { moment, sentence } from "../format.js";
import { comparison } from "../live/challengers.js";
import { measured } from "../live/errors.js";
import { isHeldBack, objectionsAndWarnings, roleOf } from "../pages/facts.js";
import { purpose } from "../pages/status.js";
import { badge, callout, heading, panel } from "../parts.js";
import { targetsOf } from "../targets.js";
import { columnsPanel, importancePanel } from "../training/columns.js";
import { errorPanels } from "../training/errors.js";
import { headline } from "../training/headline.js";
import { lossPanel, validationPanel } from "../training/method.js";
import { networkPanels } from "../training/network.js";
import { segmentPanels } from "../training/segments.js";
import { servedPanel } from "../training/served.js";
import { byTarget, targetsPanel } from "../training/targets.js";
import { dataPanel, interfacePanel, layersPanel } from "./data.js";
import { limitsPanel } from "./limits.js";

const review = JSON.parse(document.querySelector("#review").textContent);
const { card, report } = review;
const [{ version }] = review.versions;
const targets = byTarget(card, report);

const chapter = (title, ...content) => html("section.stack", html("h2.chapter", title), content);

/** What `draw(card, report)` gives for each target, under its name if there are several. */
const forEachTarget = (draw) =>
  targets.map((own) => [targets.length > 1 && html("h2.of-target", own.card.target.name), draw(own.card, own.report)]);

const liveFigures = ({ name }) =>
  (review.live ? targetsOf(review.live) : [])
    .find(({ target }) => target === name)
    ?.versions.find((each) => each.version === version);

function top() {
  const role = roleOf(review, version);
  const badges = [
    badge(null, `v${version}`),
    badge(role === "released" ? "good" : role && "accent", role ?? "not in service"),
    isHeldBack(card) && badge("warning", "held back by training"),
  ];
  return html(
    "header.top",
    html("p.muted", "Model report"),
    html("div.title", heading(review.name), html("div.badges", badges)),
    html("p.muted", purpose(review), card.created && ` · Stored on ${moment(card.created)}`),
  );
}

const ofTargets = () => [
  targets.length > 1 ? targetsPanel(targets) : headline(card, report),
  chapter(
    "Limits",
    forEachTarget((card, report) => limitsPanel(card, report, liveFigures(card.target))),
  ),
  chapter("Data", dataPanel(card), columnsPanel(report) ?? interfacePanel(card)),
  chapter(
    "Method",
    validationPanel(card, report),
    forEachTarget((card, report) => html("div.halves", servedPanel(card, report), lossPanel(report))),
  ),
  chapter(
    "Errors",
    forEachTarget((...own) => [targets.length > 1 && headline(...own), errorPanels(...own), segmentPanels(...own)]),
  ),
  report.importance && chapter("What it relies on", forEachTarget(importancePanel)),
  chapter("Live figures", review.live ? [measured({ ...review, serving: version }), comparisons()] : noLiveFigures()),
];

/** Each version's own rows may be of other months, so only these figures say which of two is better. */
function comparisons() {
  const panels = targetsOf(review.live).flatMap(({ target, comparisons }) =>
    comparisons
      .filter((each) => [each.version, each.against].includes(version))
      .map((each) =>
        panel(
          `v${each.version} beside v${each.against}${targets.length > 1 ? `, for ${target}` : ""}`,
          each.paired ? "On the live rows that both answered." : "On the days on which both answered.",
          comparison(each),
        ),
      ),
  );
  return panels.length > 0 && html("div.halves", panels);
}

const noLiveFigures = () =>
  panel("None in this report", [
    "They need recorded predictions of this version and their true values. After ",
    html("code", "fitserve outcomes"),
    ", write the report again with ",
    html("code.unbroken", "--record DIR"),
    ".",
  ]);

const ofNetwork = () => [
  card.score && headline(card, report),
  chapter("Limits", limitsPanel(card, report)),
  chapter("Data", interfacePanel(card)),
  card.layers.length > 0 && chapter("Method", layersPanel(card), card.score && networkPanels(card, report)),
];

fill(
  document.querySelector("main"),
  top(),
  objectionsAndWarnings(review, { ...card, version }),
  review.live_objections.map((objection) => callout("bad", sentence(objection))),
  card.target ? ofTargets() : ofNetwork(),
  html(
    "footer.hint",
    `Written on ${moment(review.written)} by fitserve ${review.fitserve}. The version's id is ${card.id}.`,
  ),
);
