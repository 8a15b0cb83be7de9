// What the overview and the top of a model's pages say of it.

import { html } from "../dom.js";
import { figure, plural } from "../format.js";
import { badge, stateBadge } from "../parts.js";
import { isHeldBack, mainVersion } from "./facts.js";

export function purpose(model) {
  const { kind, score } = mainVersion(model);
  if (model.target) {
    const classes = model.target.classes && `, one of ${model.target.classes.length} classes`;
    return ["Predicts ", html("b", model.target.name), classes];
  }
  const network = score ? "Network trained from a spec" : "Network with given weights";
  return { network, table: "Trained on a table", imported: "SavedModel made elsewhere" }[kind];
}

export function stateBadges(model) {
  const [main, newest] = [mainVersion(model), model.versions.at(-1) ?? {}];
  const unready = (role, state) => model[role] && state !== "ready" && stateBadge(state, `${role} ${state ?? "idle"}`);
  return [
    stateBadge(model.state),
    model.drift_state === "shifted" && badge("warning", "inputs shifted"),
    unready("canary", model.canary_state),
    unready("shadow", model.shadow_state),
    model.released && isHeldBack(main) && badge("warning", "released despite objections"),
    newest.version !== model.released && isHeldBack(newest) && badge("warning", `v${newest.version} held back`),
    main.warnings?.length > 0 && badge("warning", plural(main.warnings.length, "warning")),
  ];
}

/** The canary and the shadow, in words. */
export const challengersOf = ({ canary, shadow }) =>
  [canary && `Canary v${canary.version} takes ${figure(canary.percent)}%`, shadow && `Shadow v${shadow}`]
    .filter(Boolean)
    .join(" · ");
