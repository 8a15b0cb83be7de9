// The live error, on rows whose ground truth has come in, beside what training stated.

import { bars } from "../charts/bars.js";
import { overTime } from "../charts/periods.js";
import { html } from "../dom.js";
import { METRICS, distinctly, figure, moment, percent, percents, plural } from "../format.js";
import { roleOf } from "../pages/facts.js";
import { callout, figures, panel, table } from "../parts.js";
import { foundAndMissed } from "../scores.js";
import { targetsOf } from "../targets.js";

const MOST_LINES = 3;

/**
 * The figures of each target that has outcomes. `model` has {live, serving, released, canary, shadow} and the `card`
 * or at least the `target`. `footer` goes under the last table. The review page shows this too, so it asks no server.
 */
export function measured(model, footer) {
  const targets = targetsOf(model.card ?? model).map(({ target }) => target);
  const parts = targetsOf(model.live).filter(({ versions }) => versions.length);
  function section(evaluation) {
    const target = targets.find((each) => each?.name === evaluation.target);
    return [
      (targets.length > 1 || parts.length > 1) && html("h2.of-target", evaluation.target),
      ofTarget(model, evaluation, target, evaluation === parts.at(-1) && footer),
    ];
  }
  return [caveats(model.live), parts.map(section)];
}

function ofTarget(model, evaluation, target, footer) {
  const { serving } = model;
  const { outcomes, waiting, weight } = evaluation;
  const own = evaluation.versions.find(({ version }) => version === serving);
  const inUse = (each) => Boolean(roleOf(model, each.version));
  const shown = evaluation.versions.toSorted(
    (one, other) => (other === own) - (one === own) || inUse(other) - inUse(one) || other.version - one.version,
  );
  const charted = shown.filter(({ metric }) => metric === shown[0].metric).slice(0, MOST_LINES);
  return [
    own
      ? headline(own, target)
      : callout("accent", `No outcome has come in yet for version ${serving}, which answers now.`),
    html("div.halves", charts(model, evaluation, charted), charted[0].steps && stepsPanel(charted[0])),
    panel(
      "Each version on its own rows",
      `Measured on ${moment(evaluation.measured)}, from ${plural(outcomes, "outcome")}.` +
        (waiting ? ` ${plural(waiting, "row")} had none yet.` : "") +
        (weight ? ` Rows are weighted by ${weight}.` : ""),
      versionsTable(model, shown),
      footer,
    ),
  ];
}

export const caveats = (live) => [
  live.unmatched > 0 && callout("warning", `${plural(live.unmatched, "outcome")} matched no recorded row.`),
  live.ambiguous > 0 &&
    callout("warning", `Left out: ${plural(live.ambiguous, "outcome")} whose key stands for more than one row.`),
  [...new Set(targetsOf(live).flatMap(({ warnings }) => warnings))].map((warning) => callout("warning", warning)),
];

function headline(own, target) {
  const { version, metric, error, coverage, accuracy, constant_accuracy, rows, stated, recent } = own;
  const write = distinctly([error, stated.error, recent?.error], { most: 7 });
  const share = percents([coverage, stated.coverage, accuracy, constant_accuracy]);
  return figures(
    ...foundAndMissed(own.classes, target?.positive),
    ["Live error", write(error), `${METRICS[metric]}; training stated ${write(stated.error)}`],
    recent?.rows < rows && [
      "Lately",
      write(recent.error),
      [`${plural(recent.rows, "row")} since `, html("span.unbroken", recent.start)],
    ],
    coverage != null && ["Within the interval", share(coverage), `training stated ${share(stated.coverage)}`],
    constant_accuracy != null && [
      "Accuracy",
      share(accuracy),
      `against ${share(constant_accuracy)} for the commonest label`,
    ],
    ["Outcomes", figure(rows), `on rows answered by v${version}`],
  );
}

const nameOf = (model, version) => [`v${version}`, roleOf(model, version)].filter(Boolean).join(", ");

/** One period makes no curve, and the table has its figures. */
function charts(model, { period, period_column }, versions) {
  if (new Set(versions.flatMap(({ periods }) => periods.map(({ start }) => start))).size < 2) return null;
  const column = period_column ?? "time of the request";
  const across = column === period ? column : `${column}, by ${period}`;
  const series = (key, factor, write) =>
    versions
      .filter((each) => each[key] != null)
      .map(({ version, stated, periods }) => ({
        name: nameOf(model, version),
        stated: stated[key] == null ? null : factor * stated[key],
        periods: periods.map((each) => ({
          start: each.start,
          value: factor * each[key],
          tooltip: `v${version}, from ${each.start}: ${write(each[key])} on ${plural(each.rows, "row")}`,
        })),
      }));
  const coverage = series("coverage", 100, (share) => percent(share, 1));
  return [
    panel(
      "Error over time",
      "Lower is better.",
      overTime(series("error", 1, figure), { title: METRICS[versions[0].metric], across }),
    ),
    coverage.length > 0 &&
      panel(
        "Coverage over time",
        "How many true values fell within their interval.",
        overTime(coverage, { title: "% of rows", across, top: 100 }),
      ),
  ];
}

function stepsPanel({ version, metric, steps }) {
  const label = ({ first, last }) =>
    last === 0
      ? "in the past"
      : last === null
        ? `${first} or more`
        : last === first
          ? `${last}`
          : `${first} to ${last}`;
  return panel(
    "Error by step",
    `${METRICS[metric]} of version ${version}, by how many steps ahead the forecast was made.`,
    bars(steps.map((each) => ({ label: label(each), value: each.error }))),
  );
}

function versionsTable(model, versions) {
  const write = distinctly(
    versions.flatMap(({ error, stated }) => [error, stated.error]),
    { most: 7 },
  );
  const hasCoverage = versions.some(({ coverage }) => coverage != null);
  const row = ({ version, metric, rows, error, coverage, stated }) => [
    nameOf(model, version),
    figure(rows),
    [write(error), html("span.hint.metric", ` ${METRICS[metric]}`)],
    write(stated.error),
    ...(hasCoverage ? [coverage == null ? "–" : percent(coverage, 1)] : []),
  ];
  const numbers = ["Rows", "Live", "Stated", ...(hasCoverage ? ["Coverage"] : [])];
  return table("Live errors", ["Version", ...numbers.map((numbers) => ({ numbers }))], versions.map(row));
}
