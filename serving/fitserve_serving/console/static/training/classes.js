// A classifier's errors, class by class.

import { confusionMatrix } from "../charts/matrix.js";
import { html } from "../dom.js";
import { figure, percent, plural, sum } from "../format.js";
import { panel, table } from "../parts.js";
import { leadingRows } from "../scores.js";

const MOST_IN_A_MATRIX = 60;
const MOST_CONFUSIONS = 3;

/**
 * For each class its entry in the score, with `missed` and `confusedWith`. A score of format 1 has no entries, and its
 * matrix gives all but the areas under curves. An imported model with very many classes has no matrix, and so no
 * `confusedWith`. It is undefined for a model of a number.
 */
export function classesOf({ target, score }, { agreement }) {
  if (!agreement) return score.classes?.map((each) => ({ ...each, missed: each.rows - each.found }));
  return target?.classes?.map((label, own) => {
    const [row, labelled] = [agreement.counts[own], sum(agreement.counts.map((other) => other[own]))];
    const [rows, found] = [sum(row), row[own]];
    const confusedWith = row
      .map((count, at) => ({ label: target.classes[at], count }))
      .filter(({ count }, at) => count > 0 && at !== own)
      .sort((one, other) => other.count - one.count);
    const counts = { rows, found, missed: rows - found, false_alarms: labelled - found };
    const shares = { recall: rows ? found / rows : null, precision: labelled ? found / labelled : null };
    return { label, ...counts, ...shares, confusedWith, ...score.classes?.[own] };
  });
}

export function classesPanel(classes, card) {
  const worstFirst = classes.toSorted(
    (one, other) => (one.recall ?? 2) - (other.recall ?? 2) || other.missed - one.missed,
  );
  const hasAreas = classes.some((each) => each.roc_auc != null);
  const hasConfusions = classes.length > 2 && classes[0].confusedWith;
  const share = (value) => (value == null ? "–" : percent(value, 1));
  const row = (each) => [
    each.label,
    ...[each.rows, each.missed, each.false_alarms].map((count) => figure(count)),
    ...[each.recall, each.precision].map(share),
    ...(hasAreas ? [each.roc_auc, each.average_precision].map((area) => area?.toFixed(3) ?? "–") : []),
    ...(hasConfusions ? [html("span.muted", confusions(each.confusedWith))] : []),
  ];
  const numbers = [
    card.weight ? "Weight" : "Rows",
    "Missed",
    "False alarms",
    "Recall",
    "Precision",
    ...(hasAreas ? ["ROC AUC", "Average precision"] : []),
  ];
  const columns = ["Class", ...numbers.map((numbers) => ({ numbers })), ...(hasConfusions ? ["Confused with"] : [])];
  const [mistakes, total] = ["missed", "rows"].map((count) => sum(classes.map((each) => each[count])));
  const rows = card.weight ? `${figure(total)}, from ${leadingRows(card)}` : leadingRows(card);
  return panel(
    "Classes, worst first",
    `${plural(mistakes, "mistake")} in ${rows}.`,
    html("div.classes", table("Classes", columns, worstFirst.map(row))),
  );
}

function confusions(confusedWith) {
  const named = confusedWith.slice(0, MOST_CONFUSIONS).map(({ label, count }) => `${label} (${figure(count)})`);
  const rest = sum(confusedWith.slice(MOST_CONFUSIONS).map(({ count }) => count));
  return [...named, ...(rest ? [`others (${figure(rest)})`] : [])].join(", ");
}

/** With more classes than fit, the list alone has them all. A part of the matrix would hide mistakes. */
export const matrixPanel = (counts, card) =>
  counts.length <= MOST_IN_A_MATRIX &&
  panel(
    "Confusion matrix",
    `The ${leadingRows(card)}. Those on the diagonal were labelled rightly.`,
    confusionMatrix(counts, card.target.classes),
  );
