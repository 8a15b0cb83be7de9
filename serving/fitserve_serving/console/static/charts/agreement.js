// A two-dimensional histogram of held-out rows, by their true and their predicted value.

import { html, svg } from "../dom.js";
import { distinctly, listed, plural, sum } from "../format.js";
import { plot, points } from "./frame.js";
import { BREAK_WIDTH, broken, extent, linear, symmetricLog } from "./scales.js";

const SIDES = ["actual", "predicted"];
const FAR_MARK = 8;
const MOST_LISTED = 6;

/** With `isClamped`, the outer bins also hold all that lay beyond them. */
export function predictedAgainstActual({ counts, edges, far = [], log_from }, target, isClamped) {
  const near = [edges[0], edges.at(-1)];
  const reach = extent([...near, ...far.flatMap((rows) => [...rows.actual, ...rows.predicted])]);
  const cells = counts
    .flatMap((row, actual) => row.map((count, predicted) => ({ actual, predicted, count })))
    .filter((cell) => cell.count > 0);
  const most = Math.max(...cells.map((cell) => cell.count));
  const write = distinctly(edges);
  const range = (ends) => [...new Set(ends.map(write))].join(" to ");

  function span(bin) {
    if (isClamped && bin === 0) return `${write(edges[1])} or less`;
    if (isClamped && bin === counts.length - 1) return `${write(edges[bin])} or more`;
    return range([edges[bin], edges[bin + 1]]);
  }

  /** Both axes reach equally far, so that a row that is far out on both still shows its error. */
  function axis(side, title) {
    const inner = (pixels, count) =>
      log_from ? symmetricLog(near, pixels, count, log_from) : linear(near, pixels, count);
    const values = far.flatMap((rows) => rows[side]);
    return {
      title: log_from ? `${title}, log scale` : title,
      scale: (pixels, count) => broken(inner, { near, reach, values }, pixels, count),
    };
  }

  function square(x, y, { actual, predicted, count }) {
    const [left, top] = [x(edges[actual]), y(edges[predicted + 1])];
    const size = {
      width: Math.max(1, x(edges[actual + 1]) - left - 1),
      height: Math.max(1, y(edges[predicted]) - top - 1),
    };
    return svg(
      "rect.density",
      { x: left + 0.5, y: top + 0.5, ...size, rx: 1.5, opacity: 0.2 + 0.8 * Math.sqrt(count / most) },
      svg("title", `${plural(count, "row")}: actual ${span(actual)}, predicted ${span(predicted)}`),
    );
  }

  function account({ rows, actual, predicted, is_exact }) {
    const how = is_exact ? "" : "somewhere in ";
    return `${plural(rows, "row")}: actual ${how}${range(actual)}, predicted ${how}${range(predicted)}`;
  }

  /** A dot for one row, and a patch over all the values that several may have. */
  function farMark(x, y, rows) {
    const { actual, predicted, is_exact } = rows;
    const [[left, right], [bottom, top]] = [actual.map(x), predicted.map(y)];
    const size = { width: right - left + FAR_MARK, height: bottom - top + FAR_MARK };
    return svg(
      "rect.outlier",
      { class: !is_exact && "vague", x: left - FAR_MARK / 2, y: top - FAR_MARK / 2, ...size, rx: FAR_MARK / 2 },
      svg("title", account(rows)),
    );
  }

  function farValues(side, isAbove) {
    const own = far.filter((rows) => (isAbove ? rows[side][1] > near[1] : rows[side][0] < near[0]));
    if (!own.length) return null;
    const ranges = own.map((rows) => rows[side]).sort(([one], [other]) => one - other);
    const whole = extent(ranges.flat());
    const exactly = own.length > MOST_LISTED ? range(whole) : listed(new Set(ranges.map(range)));
    const atMost = isAbove ? `up to ${write(whole[1])}` : `down to ${write(whole[0])}`;
    const count = plural(sum(own.map(({ rows }) => rows)), `${side} value`);
    return html(
      "li.second",
      `${count} far ${isAbove ? "above" : "below"} the rest: ${own[0].is_exact ? exactly : atMost}`,
    );
  }

  // The far corners are too compressed to show an error of ordinary size, so their rows are also spelt out.
  const isFar = ([least, greatest]) => least < near[0] || greatest > near[1];
  const inCorners = far.filter((rows) => rows.is_exact && isFar(rows.actual) && isFar(rows.predicted));

  const chart = plot({
    label: "Held-out rows by actual and predicted value",
    height: 320,
    x: axis("actual", `actual ${target.name}`),
    y: axis("predicted", "predicted"),
    marks(x, y) {
      const diagonal = [Math.max(x.domain[0], y.domain[0]), ...near, Math.min(x.domain[1], y.domain[1])];
      return [
        x.breaks.map((start) => svg("rect.break", { x: start, width: BREAK_WIDTH, height: "200%" })),
        y.breaks.map((start) => svg("rect.break", { y: start, height: BREAK_WIDTH, width: "200%" })),
        cells.map((cell) => square(x, y, cell)),
        svg("polyline.ideal", { points: points(diagonal, diagonal, x, y) }),
        far.map((rows) => farMark(x, y, rows)),
      ];
    },
  });
  return [
    chart,
    far.length > 0 && [
      html(
        "ul.legend",
        SIDES.map((side) => [farValues(side, false), farValues(side, true)]),
        inCorners.slice(0, MOST_LISTED).map((rows) => html("li.second", `Far out on both axes, ${account(rows)}`)),
      ),
      html("p.hint", "Beyond a shaded band, the axis is compressed."),
    ],
    far.some((rows) => !rows.is_exact) &&
      html("p.hint", "This version's report does not say where in a patch its rows lie."),
    isClamped && html("p.hint", "In this version's report, the squares at the edges also hold the rows beyond them."),
  ];
}
