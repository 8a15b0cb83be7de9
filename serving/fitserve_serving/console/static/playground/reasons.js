// A prediction's explanation: each column's Shapley value, its share of the way from a typical prediction to this one.

import { divergingBars } from "../charts/bars.js";
import { html } from "../dom.js";
import { distinctly, figure, percents, plural, sum } from "../format.js";
import { partsOf } from "../targets.js";

const MOST_REASONS = 10;

/** `reply` is that of /explain for one row. */
export function reasons({ predictions: [prediction], explanations: [explanation] }, card) {
  return partsOf(prediction, card).map(({ target, pick }, _, parts) =>
    html("div.target", parts.length > 1 && html("h3", target.name), ofTarget(pick(prediction), pick(explanation))),
  );
}

function ofTarget({ value, label, probabilities }, { base, contributions }) {
  const shares = Object.entries(contributions).sort(([, one], [, other]) => Math.abs(other) - Math.abs(one));
  const rest = shares.splice(MOST_REASONS);
  if (rest.length) shares.push([plural(rest.length, "other column"), sum(rest.map(([, share]) => share))]);
  const total = probabilities ? probabilities[label] : value;
  const write = probabilities ? percents([base, total]) : distinctly([base, total], { least: 5, most: 9 });
  const size = probabilities ? (share) => `${(100 * share).toFixed(1)} points` : besideLargest(Math.abs(shares[0][1]));
  const row = ([name, share]) => ({
    label: name,
    value: share,
    text: `${share < 0 ? "−" : "+"}${size(Math.abs(share))}`,
  });
  return [
    html(
      "p.muted",
      probabilities ? `The probability of ${label} goes from ` : "It goes from ",
      html("b", write(base)),
      " for a typical row to ",
      html("b", write(total)),
      " for this one.",
    ),
    divergingBars(shares.map(row)),
  ];
}

/** The shares are to be added up, so all end at the same decimal place. */
function besideLargest(largest) {
  const unit = 10 ** (Math.floor(Math.log10(largest || 1)) - 2);
  return (share) => figure(Math.round(share / Math.min(unit, 1)) * Math.min(unit, 1), 3);
}
