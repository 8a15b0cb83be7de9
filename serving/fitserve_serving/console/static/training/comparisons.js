// The gate's comparisons of a version with the one that was released when it was trained.

import { bars } from "../charts/bars.js";
import { html } from "../dom.js";
import { METRICS, USES, plural } from "../format.js";
import { badge, panel } from "../parts.js";

/** A refit of the same spec on the same folds is this very model, so it compares nothing. */
const isWithItself = ({ refitted, error, released_error }) => refitted && error === released_error;

export function comparisonPanel({ metric }, comparisons) {
  const objectionsFirst = comparisons
    .filter((each) => !isWithItself(each))
    .sort((one, other) => other.objected - one.objected);
  return (
    objectionsFirst.length > 0 &&
    panel(
      `Beside version ${comparisons[0].version}`,
      `It was the release when this one was trained. ${METRICS[metric]}; lower is better.`,
      objectionsFirst.map(comparison),
    )
  );
}

function comparison({ version, split, rows, error, released_error, refitted, stated, demeaned, objected }) {
  const [rival, which] = stated
    ? [", as stated", `${plural(rows, "row")} of this table, beside the error that it stated for its own.`]
    : refitted
      ? [", refitted", `The same ${plural(rows, "row")}. Too few were new to it, so its spec was fitted again.`]
      : ["", `The same ${plural(rows, "row")}, which neither was trained on.`];
  return html(
    "div.field",
    html("div.spread", html("h3", `On ${USES[split]}`), objected && badge("bad", "the objection")),
    bars([
      { label: "This version", value: error, tone: objected && "second" },
      { label: `Version ${version}${rival}`, value: released_error, tone: "faint" },
    ]),
    html("p.hint", which, demeaned && " Each period's mean error is taken out of both."),
  );
}
