// What charts share: the size, the axes and the legend.

import { fill, html, svg } from "../dom.js";
import { compact, shorten } from "../format.js";

/** A chart is drawn at the width it gets, not scaled, so its text stays legible on a phone. */
export function responsive(draw, height) {
  const place = html("div.chart", { style: { height: `${height}px` } });
  let drawnAt = 0;
  new ResizeObserver(([{ contentRect }]) => {
    const width = Math.floor(contentRect.width);
    if (width && width !== drawnAt) fill(place, draw((drawnAt = width)));
  }).observe(place);
  return place;
}

/**
 * A chart with two axes. `x` and `y` are {title, scale}, where `scale(pixels, tickCount)` makes the scale.
 * `marks(x, y)` draws the data with those scales.
 */
export function plot({ label, height = 280, x: across, y: up, marks }) {
  return responsive((width) => {
    const [top, bottom, right] = [28, height - 42, width - 14];
    const y = up.scale([bottom, top], 5);
    const left = 12 + 7 * Math.max(...y.ticks.map((tick) => compact(tick).length));
    const x = across.scale([left, right], Math.max(3, Math.floor((right - left) / 90)));
    const title = (text) => shorten(text, Math.floor(width / 8));
    return svg(
      "svg",
      { width, height, role: "img", "aria-label": label },
      y.ticks.map((tick) => [
        svg("line.grid", { x1: left, x2: right, y1: y(tick), y2: y(tick) }),
        svg("text.tick.end", { x: left - 8, y: y(tick) }, compact(tick)),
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

export const bottomAxis = (x, left, right, level) => [
  svg("line.axis", { x1: left, x2: right, y1: level, y2: level }),
  x.ticks.map((tick) => [
    svg("line.axis", { x1: x(tick), x2: x(tick), y1: level, y2: level + 4 }),
    svg("text.tick", { x: x(tick), y: level + 15 }, compact(tick)),
  ]),
];

export const points = (xs, ys, x, y) =>
  xs.flatMap((value, at) => (ys[at] == null ? [] : `${x(value).toFixed(1)},${y(ys[at]).toFixed(1)}`)).join(" ");

/** Each entry is [colour, text]; false ones are left out. */
export const legend = (...entries) =>
  html(
    "ul.legend",
    entries.filter(Boolean).map(([colour, text]) => html("li", { class: colour }, text)),
  );
