// How a network that was trained from a spec came to fit its points.

import { fittedCurves } from "../charts/fit.js";
import { lossCurve, withFrames } from "../charts/loss.js";
import { html } from "../dom.js";
import { panel } from "../parts.js";

export function networkPanels(card, { curve, other_curves = [], loss }) {
  const [curves, outputs] = [[curve, ...other_curves], card.layers.at(-1).size];
  const losses = curve ? withFrames(loss, curve.frames) : loss;
  const part = curves.length < outputs ? ` The report holds the first ${curves.length} of its ${outputs} outputs.` : "";
  return html(
    "div.halves",
    curve &&
      panel(
        "Fitted curve",
        `The network's output over its training points.${part}`,
        fittedCurves(curves, outputs, losses),
      ),
    losses && panel("Loss", "The squared error on the training points, as training went on.", lossCurve(losses)),
  );
}
