// The stored versions, and the commands that change the release.

import { html } from "../dom.js";
import { METRICS, figure, moment } from "../format.js";
import { badge, command, panel, table } from "../parts.js";
import { pageOf } from "./facts.js";

export function versions(model) {
  const rows = model.versions
    .toReversed()
    .map(({ version, created, score, error }) => [
      html("a", { href: pageOf(model.name, "report", version) }, `v${version}`),
      html("div.badges", roles(model, version), error && [badge("damaged"), html("span.muted", error)]),
      score ? `${METRICS[score.metric]} ${figure(score.error)}` : "–",
      html("span.unbroken", created ? moment(created) : "–"),
    ]);
  const step = ([purpose, text]) => html("div.field", html("h3", purpose), command(`fitserve ${text}`));
  return [
    panel(
      "Stored versions",
      "A version never changes once it is stored.",
      table("Versions", ["Version", "Role", { numbers: "Error" }, { numbers: "Stored" }], rows),
    ),
    panel("Change the release", "The console only reads. Run these where the store is.", steps(model).map(step)),
  ];
}

const roles = ({ released, canary, rollback_target }, version) => [
  version === released && badge("released"),
  version === canary?.version && badge("canary", `canary, ${figure(canary.percent)}%`),
  version === rollback_target && badge(null, "rollback target"),
];

function steps({ name, versions, released, canary, rollback_target }) {
  const newest = versions.findLast(
    ({ version, error }) => !error && version !== released && version !== rollback_target,
  );
  const candidate = canary?.version ?? newest?.version;
  const found = [
    candidate && [`Release v${candidate}`, `promote ${name} ${candidate}`],
    candidate &&
      released &&
      !canary && [`Try v${candidate} on a tenth of the requests`, `canary ${name} ${candidate} --percent 10`],
    canary && ["End the canary", `canary ${name} ${canary.version} --percent 0`],
    rollback_target && [`Go back to v${rollback_target}`, `rollback ${name}`],
  ].filter(Boolean);
  return found.length ? found : [["Once there is another version, release it with", `promote ${name} VERSION`]];
}
