// Two histograms: one column's share of rows in each bin, in training and recently.

import { svg } from "../dom.js";
import { percent, shortenApart, sum } from "../format.js";
import { responsive } from "./frame.js";
import { linear } from "./scales.js";

const ROW_HEIGHT = 22;
const LETTER_WIDTH = 6.3;

export function distributions({ name, labels, training, recent }) {
  const shares = (counts) => {
    const total = sum(counts) || 1;
    return counts.map((count) => count / total);
  };
  const [before, now] = [shares(training), shares(recent)];
  const bins = labels
    .map((label, at) => ({ label, before: before[at], now: now[at] }))
    .filter((bin) => bin.before || bin.now);
  const names = bins.map((bin) => bin.label);
  const longestLabel = Math.max(...names.map((label) => label.length));
  const bottom = bins.length * ROW_HEIGHT + 4;
  const account = (bin) => `${bin.label}: ${percent(bin.before, 1)} in training, ${percent(bin.now, 1)} recently`;

  return responsive((width) => {
    const letters = Math.min(longestLabel, Math.floor((0.55 * width) / LETTER_WIDTH));
    const left = letters * LETTER_WIDTH + 12;
    const x = linear(
      [0, Math.max(...before, ...now)],
      [left, width - 16],
      Math.max(2, Math.floor((width - left) / 70)),
      true,
    );
    const row = (bin, at) =>
      svg(
        "g",
        { transform: `translate(0 ${at * ROW_HEIGHT + 4})` },
        svg("title", account(bin)),
        svg("text.tick.end", { x: left - 8, y: 8 }, shortenApart(bin.label, names, letters)),
        svg("rect.before", { x: left, y: 0, width: x(bin.before) - left, height: 7, rx: 1.5 }),
        svg("rect.now", { x: left, y: 8, width: x(bin.now) - left, height: 7, rx: 1.5 }),
      );
    return svg(
      "svg",
      { width, height: bottom + 22, role: "img", "aria-label": `${name}. ${bins.map(account).join("; ")}` },
      x.ticks.map((tick) => [
        svg("line.grid", { x1: x(tick), x2: x(tick), y1: 0, y2: bottom }),
        svg("text.tick", { x: x(tick), y: bottom + 12 }, percent(tick, 1)),
      ]),
      bins.map(row),
    );
  }, bottom + 22);
}
