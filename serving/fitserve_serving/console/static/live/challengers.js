// The released version beside its challengers: the canary and the shadow.

import { bars } from "../charts/bars.js";
import { html } from "../dom.js";
import { METRICS, distinctly, capitalised, figure, percent, plural, sentence } from "../format.js";
import { roleOf } from "../pages/facts.js";
import { objectionsTo } from "../pages/status.js";
import { callout, panel, stateBadge } from "../parts.js";
import { targetsOf } from "../targets.js";

const VERDICTS = { better: "clearly better", worse: "clearly worse", unclear: "no clear difference" };

export function challengers(model) {
  const versions = new Set([model.canary?.version, model.shadow].filter(Boolean));
  const panels = [...versions].map((version) => challenger(model, version));
  return panels.length > 0 && html("div.halves", panels);
}

function challenger(model, version) {
  const { live, serving, disagreement, card } = model;
  const targets = targetsOf(card).map(({ target }) => target);
  const differences = disagreement?.version === version ? targetsOf(disagreement) : [];
  const comparisons = targets.map((target) =>
    targetsOf(live ?? {})
      .find((evaluation) => evaluation.target === target?.name)
      ?.comparisons?.find((each) => each.version === version && each.against === serving),
  );
  // A live objection would only repeat a comparison that is marked as worse.
  const kinds = comparisons.some((each) => each?.verdict === "worse") ? ["failure"] : ["failure", "live"];
  const toCome = `Its error is compared with that of v${serving} once both have outcomes from the same days.`;
  const ofTarget = (target, at) =>
    html(
      "div.target",
      targets.length > 1 && html("h3", target.name),
      comparisons[at] ? comparison(comparisons[at]) : target && html("p.muted", toCome),
      differences[at] && difference(differences[at], target),
    );
  return panel(
    `${capitalised(roleOf(model, version))} v${version} beside v${serving}`,
    null,
    objectionsTo(model, version).map(({ kind, message }) => kinds.includes(kind) && callout("bad", sentence(message))),
    targets.map(ofTarget),
  );
}

/** One version beside another, on the rows or days that they share. The review page shows this too. */
export function comparison(compared) {
  const { version, against, rows, against_rows, paired, metric, error, against_error } = compared;
  const { ratio, low, high, verdict } = compared;
  const on = `${plural(rows, "row")} with outcomes${paired ? "" : `, beside ${figure(against_rows)} of the same days`}`;
  const write = distinctly([1, low, ratio, high], { least: 3, most: 6 });
  const interval = low == null || high == null ? "" : ` (${write(low)} to ${write(high)}, with 95% confidence)`;
  return [
    html("div.badges", stateBadge(verdict, `v${version}: ${VERDICTS[verdict]}`)),
    bars([
      { label: `Version ${against}`, value: against_error },
      { label: `Version ${version}`, value: error, tone: "second" },
    ]),
    html("p.muted", `On ${on}, its ${METRICS[metric]} is ${write(ratio)} times that of version ${against}${interval}.`),
  ];
}

function difference({ rows, dropped, failed, share, mean_difference }, target) {
  const how = !target ? "another answer" : target.classes ? "another label" : "a value outside the served interval";
  return html(
    "p.muted",
    "Since the gateway started, it has ",
    share == null ? "answered no row." : `given ${how} for ${percent(share, 1)} of ${plural(rows, "row")}.`,
    mean_difference != null && ` The mean difference is ${figure(mean_difference)}.`,
    dropped > 0 && ` It skipped ${plural(dropped, "row")} under load.`,
    failed > 0 && ` It failed on ${plural(failed, "row")}.`,
  );
}
