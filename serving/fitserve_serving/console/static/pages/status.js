// What the overview and the top of a model's pages say of it.

import { html } from "../dom.js";
import { figure, listed, plural } from "../format.js";
import { badge, stateBadge } from "../parts.js";
import { targetsOf } from "../targets.js";
import { isHeldBack, mainVersion } from "./facts.js";

const MOST_NAMES = 4;

/** The summary of the version that answers, or else of the release or the newest. */
export const shownVersion = (model) =>
  model.versions.find(({ version }) => version === model.serving) ?? mainVersion(model);

/** What the gateway holds against a version, each as {kind, message}. */
export const objectionsTo = ({ advice }, version) => advice?.objections[version] ?? [];

export const hasObjection = (model, version, kind) => objectionsTo(model, version).some((each) => each.kind === kind);

export function purpose(model) {
  const summary = shownVersion(model);
  const { kind, score, target, is_forecast } = summary;
  if (!target) {
    const network = score ? "Network trained from a spec" : "Network with given weights";
    return { network, imported: "SavedModel made elsewhere" }[kind];
  }
  const names = targetsOf(summary).map((part) => part.target.name);
  const shown = names.length > MOST_NAMES ? [...names.slice(0, MOST_NAMES - 1), "others"] : names;
  return [
    is_forecast ? "Forecasts " : "Predicts ",
    html("b", listed(shown)),
    names.length === 1 && target.classes && `, one of ${target.classes.length} classes`,
    kind === "imported" && ", with a network made elsewhere",
  ];
}

export function stateBadges(model) {
  const [shown, newest] = [shownVersion(model), model.versions.at(-1) ?? {}];
  return [
    // What is loaded goes on answering, but a restart would lose it.
    model.store_error && model.state === "ready" ? badge("warning", "answers from memory") : stateBadge(model.state),
    model.store_error && badge("bad", "release unreadable"),
    model.versions.map(({ version, error }) => error && badge("bad", `v${version} damaged`)),
    model.drift_state === "shifted" && badge("warning", "inputs shifted"),
    challengerBadge(model, "canary", model.canary?.version, model.canary_state),
    challengerBadge(model, "shadow", model.shadow, model.shadow_state),
    hasObjection(model, model.released, "gate") && badge("warning", "released despite objections"),
    hasObjection(model, model.released, "live") && badge("bad", "errs more than an earlier release"),
    newest.version !== model.released && isHeldBack(newest) && badge("warning", `v${newest.version} held back`),
    shown.warnings?.length > 0 && badge("warning", plural(shown.warnings.length, "warning")),
  ];
}

function challengerBadge(model, role, version, state) {
  if (!version) return null;
  if (state !== "ready") return stateBadge(state, `${role} ${state ?? "idle"}`);
  return hasObjection(model, version, "live") && badge("bad", `${role} errs more`);
}

/** The canary and the shadow, in words. A canary that is not ready takes nothing. */
export function challengersOf({ canary, canary_state, shadow }) {
  const share = canary_state === "ready" ? "takes" : "would take";
  return [canary && `Canary v${canary.version} ${share} ${figure(canary.percent)}%`, shadow && `Shadow v${shadow}`]
    .filter(Boolean)
    .join(" · ");
}
