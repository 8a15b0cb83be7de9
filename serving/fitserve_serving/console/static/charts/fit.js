// A one-input network's curves over its points, one for each output, which can be replayed step by step.

import { fill, html, svg } from "../dom.js";
import { figure } from "../format.js";
import { plot, points } from "./frame.js";
import { extent, linear } from "./scales.js";

const FRAME_MS = 160;

/** `outputs` is how many the network has. `losses` is its loss curve, with the steps of the frames. */
export function fittedCurves(curves, outputs, losses) {
  const { frames } = curves[0];
  const last = frames.length - 1;
  const slider = html("input", { type: "range", max: last, value: last, "aria-label": "Training step" });
  const caption = html("span.step");
  const button = html("button", { type: "button" }, "Replay");
  const charts = curves.map((curve, at) =>
    fittedCurve(curve, outputs > 1 ? `outputs[${at}]` : "output", () => curve.frames[slider.value].y),
  );
  let timer = null;

  function show() {
    const { step } = frames[slider.value];
    const loss = losses.training[losses.at.indexOf(step)];
    slider.ariaValueText = caption.textContent = `step ${figure(step)}, loss ${figure(loss)}`;
    for (const chart of charts) chart.redraw();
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
  show();
  return [charts, html("div.slider", button, slider, caption)];
}

/** An early curve can lie far from the points, so the axis follows the curve that is shown. */
function fittedCurve({ x: xs, y: ys, grid }, title, shown) {
  const reach = () => extent([...ys, ...shown().filter(Number.isFinite)]);
  return plot({
    label: `The fitted curve of ${title} over ${xs.length} training points`,
    x: { title: "input", scale: (pixels, count) => linear(extent(grid), pixels, count) },
    y: { title, scale: (pixels, count) => linear(reach(), pixels, count, true) },
    marks: (x, y) => [
      xs.map((value, at) => svg("circle.point", { cx: x(value), cy: y(ys[at]), r: 2.2 })),
      svg("polyline.curve.bold", { points: points(grid, shown(), x, y) }),
    ],
  });
}
