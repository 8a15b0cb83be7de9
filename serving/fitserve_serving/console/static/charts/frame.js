// What charts share: the size, the axes and the legend.

import { fill, html, svg } from "../dom.js";
import { shorten } from "../format.js";

const LETTER_WIDTH = 7;

/** A chart is drawn at the width it gets, not scaled, so its text stays legible on a phone. It has `redraw()`. */
export function responsive(draw, height) {
  const place = html("div.chart", { style: { height: `${height}px` } });
  let drawnAt = 0;
  const redraw = () => drawnAt && fill(place, draw(drawnAt));
  new ResizeObserver(([{ contentRect }]) => {
    const width = Math.floor(contentRect.width);
    if (!width || width === drawnAt) return;
    drawnAt = width;
    redraw();
  }).observe(place);
  return Object.assign(place, { redraw });
}

/**
 * A chart with two axes. `x` and `y` are {title, scale}, where `scale(pixels, tickCount)` makes the scale.
 * `marks(x, y)` draws the data with those scales.
 */
export function plot({ label, height = 280, x: across, y: up, marks }) {
  return responsive((width) => {
    const [top, bottom, right] = [28, height - 42, width - 14];
    const y = up.scale([bottom, top], 5);
    const left = 12 + widestLabel(y);
    const x = across.scale([left, right], Math.max(3, Math.floor((right - left) / 90)));
    const title = (text) => shorten(text, Math.floor(width / 8));
    return svg(
      "svg",
      { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
      y.ticks.map((tick) => [
        svg("line.grid", { x1: left, x2: right, y1: y(tick), y2: y(tick) }),
        svg("text.tick.end", { x: left - 8, y: y(tick) }, y.label(tick)),
      ]),
      bottomAxis(x, left, right, bottom),
      svg("text.axis-title", { x: (left + right) / 2, y: height - 8 }, title(across.title)),
      svg("text.axis-title.start", { x: 0, y: 9 }, title(up.title)),
      // An inner <svg> clips the marks to the plot.
      svg(
        "svg",
        { x: left - 4, y: top - 4, width: right - left + 8, height: bottom - top + 8 },
        svg("g", { transform: `translate(${4 - left} ${4 - top})` }, marks(x, y)),
      ),
    );
  }, height);
}

const widestLabel = (scale) => LETTER_WIDTH * Math.max(...scale.ticks.map((tick) => scale.label(tick).length));

/** From the right, a label that would touch its neighbour is left out. None juts out of the chart. */
export function bottomAxis(x, left, right, level) {
  let free = Infinity;
  function label(tick) {
    const half = (LETTER_WIDTH * x.label(tick).length) / 2;
    const middle = Math.max(half, Math.min(x(tick), right + 14 - half));
    if (middle + half > free) return null;
    free = middle - half - 4;
    return svg("text.tick", { x: middle, y: level + 15 }, x.label(tick));
  }
  return [
    svg("line.axis", { x1: left, x2: right, y1: level, y2: level }),
    x.ticks.map((tick) => svg("line.axis", { x1: x(tick), x2: x(tick), y1: level, y2: level + 4 })),
    x.ticks.toReversed().map(label).reverse(),
  ];
}

export const points = (xs, ys, x, y) =>
  xs.flatMap((value, at) => (ys[at] == null ? [] : `${x(value).toFixed(1)},${y(ys[at]).toFixed(1)}`)).join(" ");

/** Each entry is [colour, text]; false ones are left out. */
export const legend = (...entries) =>
  html(
    "ul.legend",
    entries.filter(Boolean).map(([colour, text]) => html("li", { class: colour }, text)),
  );
