// Disaggregated evaluation: the held-out error in each segment of each column.

import { html } from "../dom.js";
import { METRICS, figure, inColumn, plural, sum } from "../format.js";
import { panel, table } from "../parts.js";
import { leadingRows } from "../scores.js";
import { standardError } from "./uncertainty.js";

/** The columns after the first `inView` are folded away. */
export function segmentPanels(card, { by }, inView = Infinity) {
  const { score } = card;
  if (!by) return null;
  const segments = by.flatMap((each) => each.segments);
  // A few rows can have any error, so they do not set the scale of the bars.
  const most = Math.max(score.error, ...segments.filter(isMeasured).map(({ error }) => error));
  const tables = (breakdowns) =>
    html(
      "div.halves.breakdowns",
      breakdowns.map((each) => breakdown(each, card, most)),
    );
  const lacksRows = ({ segments }) => sum(segments.map(({ rows }) => rows)) < score.rows;
  const folded = by.slice(inView);
  return panel(
    "Error by segment",
    [
      `${METRICS[score.metric]} on the ${leadingRows(card)}, with its standard error. On all of them it is `,
      `${figure(score.error)}, where the bars have a line.`,
      segments[0].bias != null && " The bias is the mean of the prediction less the true value.",
      !segments.every(isMeasured) && " A grey segment has too few rows to go by.",
      segments.some(({ error }) => error > most) && " Its bar may be cut short.",
      by.some(lacksRows) && " The very smallest are left out.",
    ],
    tables(by.slice(0, inView)),
    folded.length > 0 && html("details", html("summary", `By ${plural(folded.length, "more column")}`), tables(folded)),
  );
}

export const isMeasured = ({ standard_error }) => standard_error != null;

function breakdown({ column, segments }, { score, forecast }, most) {
  const [write, writeBias] = [inColumn(score.error), inColumn(score.error, { signDisplay: "exceptZero" })];
  const hasBias = segments[0].bias != null;
  function row(segment) {
    const { value, rows, error, standard_error, bias, hit_rate } = segment;
    const style = { "--share": Math.min(1, error / most), "--whole": score.error / most };
    return [
      value,
      figure(rows),
      [write(error), isMeasured(segment) && html("span.hint", ` ± ${standardError(standard_error, write)}`)],
      html("span.gauge", { class: !isMeasured(segment) && "faint", style }),
      hasBias ? writeBias(bias) : `${(100 * hit_rate).toFixed(1)}%`,
    ];
  }
  const headings = [forecast ? "Forecasts" : "Rows", METRICS[score.metric], hasBias ? "Bias" : "Accuracy"];
  const [rows, error, last] = headings.map((numbers) => ({ numbers }));
  return html("div", html("h3", column), table(`By ${column}`, ["Segment", rows, error, "", last], segments.map(row)));
}
