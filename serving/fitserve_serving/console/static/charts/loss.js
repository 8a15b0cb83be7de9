// The loss as training went on.

import { svg } from "../dom.js";
import { figure } from "../format.js";
import { legend, plot, points } from "./frame.js";
import { extent, linear, logarithmic } from "./scales.js";

const WIDEST_LINEAR_RATIO = 20;

/** A network's replay has more of the first steps, where the loss changes fastest. Its `frames` add them here. */
export function withFrames({ unit, at, training }, frames) {
  const known = [
    ...at.map((step, index) => ({ step, loss: training[index] })),
    ...frames.filter(({ loss }) => loss != null),
  ];
  const steps = [...new Map(known.map(({ step, loss }) => [step, loss]))].sort(([one], [other]) => one - other);
  return { unit, at: steps.map(([step]) => step), training: steps.map(([, loss]) => loss) };
}

export function lossCurve({ unit, at, training, held_out = [] }) {
  const [low, high] = extent([...training, ...held_out].filter(Number.isFinite));
  const isLogarithmic = low > 0 && high / low > WIDEST_LINEAR_RATIO;
  const best = held_out.indexOf(Math.min(...held_out.filter(Number.isFinite)));
  const chart = plot({
    label: `The training loss goes from ${figure(training[0])} to ${figure(training.at(-1))}`,
    x: { title: unit, scale: (pixels, count) => linear([0, at.at(-1)], pixels, count) },
    y: {
      title: isLogarithmic ? "loss, log scale" : "loss",
      scale: (pixels, count) =>
        isLogarithmic ? logarithmic([low, high], pixels, count) : linear([0, high], pixels, count, true),
    },
    marks: (x, y) => [
      svg("polyline.curve", { points: points(at, training, x, y) }),
      best >= 0 && [
        svg("polyline.curve.second", { points: points(at, held_out, x, y) }),
        svg("circle.best", { cx: x(at[best]), cy: y(held_out[best]), r: 4 }, svg("title", `${unit} ${at[best]}`)),
      ],
    ],
  });
  return [chart, best >= 0 && legend(["accent", "Training"], ["second", "Held out"], ["ring", "Lowest held-out loss"])];
}
