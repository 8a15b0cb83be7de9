// A prediction and its interval on a number line.

import { svg } from "../dom.js";
import { bottomAxis, responsive } from "./frame.js";
import { linear } from "./scales.js";

const HEIGHT = 56;

export function intervalLine({ value, lower, upper }, write) {
  const room = (upper - lower) / 2;
  const label = `${write(value)}, between ${write(lower)} and ${write(upper)}`;
  return responsive((width) => {
    const x = linear([lower - room, upper + room], [16, width - 16], Math.max(3, Math.floor(width / 80)));
    return svg(
      "svg",
      { width, height: HEIGHT, role: "img", "aria-label": label },
      bottomAxis(x, 0, width, 32),
      svg("rect.interval", { x: x(lower), width: x(upper) - x(lower), y: 8, height: 16, rx: 8 }),
      svg("circle.estimate", { cx: x(value), cy: 16, r: 6 }),
    );
  }, HEIGHT);
}
