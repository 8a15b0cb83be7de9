// A one-input network's curve over its points, which can be replayed step by step.

import { fill, html, svg } from "../dom.js";
import { figure } from "../format.js";
import { plot, points } from "./frame.js";
import { extent, linear } from "./scales.js";

const FRAME_MS = 120;

export function fittedCurve({ x: xs, y: ys, grid, frames }) {
  const last = frames.length - 1;
  const line = svg("polyline.curve.bold");
  const slider = html("input", { type: "range", max: last, value: last, "aria-label": "Training step" });
  const step = html("span.step");
  const button = html("button", { type: "button" }, "Replay");
  let trace = () => "";
  let timer = null;

  function show() {
    const frame = frames[slider.value];
    line.setAttribute("points", trace(frame.y));
    slider.ariaValueText = step.textContent = `step ${figure(frame.step)}`;
  }

  function stop() {
    timer = clearInterval(timer);
    fill(button, "Replay");
  }

  function play() {
    if (slider.valueAsNumber === last) slider.value = 0;
    fill(button, "Pause");
    show();
    timer = setInterval(() => {
      slider.stepUp();
      show();
      if (slider.valueAsNumber === last) stop();
    }, FRAME_MS);
  }

  button.addEventListener("click", () => (timer ? stop() : play()));
  slider.addEventListener("input", () => {
    stop();
    show();
  });

  const chart = plot({
    label: `The fitted curve over ${xs.length} training points`,
    x: { title: "input", scale: (pixels, count) => linear(extent(grid), pixels, count) },
    y: { title: "output", scale: (pixels, count) => linear(extent([...ys, ...frames[last].y]), pixels, count, true) },
    marks(x, y) {
      trace = (outputs) => points(grid, outputs, x, y);
      show();
      return [xs.map((value, at) => svg("circle.point", { cx: x(value), cy: y(ys[at]), r: 2.2 })), line];
    },
  });
  return [chart, html("div.replay", button, slider, step)];
}
