// The stored versions, and the commands that change the release. Which one to suggest is the gateway's `advice`.

import { message, step } from "../commands.js";
import { fill, html } from "../dom.js";
import { distinctly, errorName, figure, moment, sentence } from "../format.js";
import { badge, bullets, callout, panel, table } from "../parts.js";
import { foundInOneLine } from "../scores.js";
import { targetsOf } from "../targets.js";
import { isHeldBack, pageOf, versionChooser } from "./facts.js";
import { hasObjection, objectionsTo } from "./status.js";

/** `memory` lasts as long as the visit to this page. */
export const versions = (model, _, memory) => [
  panel(
    "Stored versions",
    "Each stated error is from the version's own table, and each live error from the rows that it answered.",
    html("div.versions", versionsTable(model)),
  ),
  panel(
    "Change the release",
    "The console only reads. Run these where the gateway's store is.",
    candidates(model, memory),
    undoing(model),
  ),
];

function versionsTable(model) {
  const figures = model.versions.flatMap(targetsOf).flatMap(({ score, live_error }) => [score?.error, live_error]);
  const write = distinctly(figures, { most: 7 });
  const errors = ({ target, score, live_error }, _, parts) =>
    score && [
      html("p", parts.length > 1 && [html("b", target.name), ", "], `${errorName(score)}: ${write(score.error)}`),
      html("p.hint", foundInOneLine(score, target?.positive)),
      live_error != null && html("p", `Live: ${write(live_error)}`),
    ];
  const row = (summary) => {
    const { version, created, score, warnings } = summary;
    return [
      html("a", { href: pageOf(model.name, "report", version) }, `v${version}`),
      html(
        "div.field",
        html("div.badges", roles(model, summary)),
        objectionsTo(model, version).map((each) => html("p.remark.error", sentence(each.message))),
        warnings.map((warning) => html("p.hint", warning)),
      ),
      score ? targetsOf(summary).map(errors) : "–",
      created ? moment(created) : "–",
    ];
  };
  const columns = ["Version", "Role", { numbers: "Error" }, { numbers: "Stored" }];
  return table("Versions", columns, model.versions.toReversed().map(row));
}

const roles = ({ released, canary, shadow, rollback_target, advice }, summary) => [
  summary.version === released && badge("good", "released"),
  summary.version === canary?.version && badge("accent", `canary, ${figure(canary.percent)}%`),
  summary.version === shadow && badge("accent", "shadow"),
  summary.version === rollback_target && badge(null, "rollback target"),
  summary.version === advice.suggested && badge("accent", "suggested"),
  isHeldBack(summary) && badge("warning", "held back"),
  summary.error && badge("bad", "damaged"),
];

/**
 * The version that the commands are for: the user's choice, or else the first that was suggested during this visit.
 * It is never exchanged for another under the Copy button. A suggestion that meets an objection is dropped.
 */
export function chosenVersion(model, memory) {
  memory.suggested ??= model.advice.suggested;
  const version = memory.chosen ?? (objectionsTo(model, memory.suggested).length ? null : memory.suggested);
  return releasable(model).find((each) => each.version === version)?.version;
}

const releasable = ({ versions, released }) => versions.filter(({ version, error }) => !error && version !== released);

function candidates(model, memory) {
  const others = releasable(model);
  if (!others.length) return html("p.muted", "No other version is stored. Training again adds one.");
  const first = chosenVersion(model, memory);
  const steps = html("div.stack", first && releasing(model, first));
  const chooser = versionChooser(model, others, first, (version) => {
    memory.chosen = version;
    fill(steps, releasing(model, version));
  });
  if (!first) chooser.control.prepend(html("option", { disabled: true, selected: true }, "Choose one"));
  return [html("p.advice", model.advice.reason), chooser, steps];
}

function releasing(model, version) {
  const { name, released, canary, shadow } = model;
  const { warnings } = model.versions.find((each) => each.version === version);
  const force = hasObjection(model, version, "interface") ? " --force" : "";
  return [
    objectionsCallout(model, version),
    warnings.map((warning) => callout("warning", warning)),
    step(`Release v${version}`, `promote ${name} ${version}${force}`),
    released &&
      version !== canary?.version &&
      step(`Try v${version} on a tenth of the requests`, `canary ${name} ${version} --percent 10${force}`),
    released && version !== shadow && step(`Run v${version} unseen beside the release`, `shadow ${name} ${version}`),
  ];
}

/** All that speaks against a version, or nothing if nothing does. */
export function objectionsCallout(model, version) {
  const objections = objectionsTo(model, version);
  const title = hasObjection(model, version, "gate") ? "was held back by training" : "has objections";
  const sentences = objections.map((each) => message(sentence(each.message)));
  return objections.length > 0 && callout("bad", html("b", `Version ${version} ${title}.`), bullets(sentences));
}

function undoing(model) {
  const { name, canary, shadow, rollback_target } = model;
  return [
    canary && step("End the canary", `canary ${name} ${canary.version} --percent 0`),
    shadow && step("End the shadow", `shadow ${name} --off`),
    rollback_target &&
      step(`Go back to v${rollback_target}`, `rollback ${name}`, objectionsCallout(model, rollback_target)),
  ];
}
