// The live error with the command that measures it again or, while there is none, the steps to get one.

import { server } from "../api.js";
import { quoted, step } from "../commands.js";
import { listed, plural } from "../format.js";
import { panel } from "../parts.js";
import { targetsOf } from "../targets.js";
import { caveats, measured } from "./errors.js";

const addOutcomes = (name) => `outcomes ${name} OUTCOMES.csv --record ${quoted(server.records ?? "records")}`;

export function outcomes(model) {
  const { name, live } = model;
  if (!live || targetsOf(live).every(({ versions }) => !versions.length)) {
    return [live && caveats(live), howToStart(model)];
  }
  return measured(model, step("Add outcomes, and measure again", addOutcomes(name)));
}

function howToStart({ name, recording, records, card }) {
  const { forecast } = card;
  const truths = `the true ${listed(targetsOf(card).map(({ target }) => target.name))}`;
  const key = card.key ?? "id";
  const advice = forecast
    ? `Add a table of ${listed([...(forecast.series ?? []), forecast.time, truths])}`
    : `Send each row with its ${key}. Then add a table of ${key} and ${truths}`;
  const about = recording
    ? `${plural(records?.written ?? 0, "row")} recorded since the gateway started. None has its true value yet.`
    : "This gateway keeps no predictions, so it cannot tell whether they came true.";
  return panel(
    "No live error yet",
    about,
    !recording && step("Start the gateway with records, and your other options", "serve --record records"),
    step(advice, addOutcomes(name)),
  );
}
