// How the model does on the rows that it is really sent.

import { html } from "../dom.js";
import { plural } from "../format.js";
import { challengers } from "../live/challengers.js";
import { drift } from "../live/drift.js";
import { outcomes } from "../live/outcomes.js";
import { callout } from "../parts.js";

export function live(model) {
  const dropped = model.records?.dropped;
  // Each has a place of its own, so that one that comes or goes does not disturb the others.
  return [
    dropped > 0 && callout("warning", `${plural(dropped, "row")} could not be recorded. The disk may be slow or full.`),
    html("div.stack", model.card.target && outcomes(model)),
    html("div.stack", challengers(model)),
    html("div.stack", drift(model)),
  ];
}
