// Inside the network: its layers and, where the SavedModel gives them, its activations for the playground's input.

import { get, post } from "../api.js";
import { legend } from "../charts/frame.js";
import { message } from "../commands.js";
import { fill, html } from "../dom.js";
import { RETRY_MS, onceLoaded } from "../failures.js";
import { listed, plural, tensorType } from "../format.js";
import { arithmetic } from "../network/arithmetic.js";
import { layerBlocks } from "../network/layers.js";
import { neuronDiagram } from "../network/neurons.js";
import { callout, panel, table } from "../parts.js";
import { InputForm } from "../playground/form.js";
import { targetsOf } from "../targets.js";

const TYPING_PAUSE_MS = 200;

export function network(model) {
  const { card } = model;
  if (card.kind === "imported") return signature(card);
  if (card.kind === "table") return ensemble(card);
  const form = new InputForm(model);
  const errorSlot = html("div", { role: "status" });
  const drawing = onceLoaded(
    () => get(`models/${model.name}/versions/${model.serving}`),
    ({ report }) => followingInput(model, report.layers, form, errorSlot),
  );
  return html("div.aside", panel("Input", "The same as in the playground.", form.element, errorSlot), drawing);
}

function signature(card) {
  const rows = (role, specs) => specs.map((spec) => [spec.name, role, html("code", tensorType(spec))]);
  return panel(
    "Signature",
    [
      [
        "Its layers are not known, because it was made elsewhere. The gateway calls ",
        html("code", card.signature),
        ".",
      ],
      card.target && [" The signature ", html("code", "original"), " has the network's own inputs and outputs."],
    ],
    table(
      "Tensors",
      ["Tensor", "Role", "Type and shape"],
      [...rows("input", card.inputs), ...rows("output", card.outputs)],
    ),
  );
}

function ensemble(card) {
  const { forecast, members } = card;
  const targets = targetsOf(card).map(({ target }) => target);
  const steps = [
    forecast ? "holds each series' scaled history" : "encodes the columns",
    members > 1 && "averages the networks",
    forecast ? "combines that with the statistical forecasters" : "blends in any linear model",
    targets.some(({ classes }) => !classes) && "adds the interval",
    targets.some(({ classes }) => classes) && "gives each class a probability",
  ];
  const shared = targets.length > 1 ? ", whose hidden layers serve every target" : "";
  return panel(
    "Layers",
    `${plural(members, "network")} of this shape${shared}. The SavedModel ${listed(steps.filter(Boolean))}.`,
    layerBlocks(card),
  );
}

/** The network, drawn again for each input of `form`. It has `weights` only if it is small enough to draw whole. */
function followingInput(model, weights, form, errorSlot) {
  const { card } = model;
  const drawing = html("div.stack.activations", html("p.muted.waiting", "Loading…"));
  let calls = 0;
  let pause;

  /** The style sheet hides the activations of a busy drawing, since they belong to another input. */
  function outdate() {
    drawing.setAttribute("aria-busy", "true");
    return ++calls;
  }

  function draw(values) {
    drawing.removeAttribute("aria-busy");
    if (!weights) {
      const about = "Too many weights to draw. Each square is a neuron, coloured by its activation for this input.";
      return fill(drawing, panel("Layers", about, layerBlocks(card, values), signs()));
    }
    const about = "Each circle holds its activation, and each line is a weight: the thicker, the larger.";
    fill(
      drawing,
      panel("Neurons and weights", about, neuronDiagram(card.layers, weights, values), signs()),
      values &&
        panel(
          "The forward pass",
          "The sums are worked out here from the weights. The activations come from the SavedModel.",
          arithmetic(card.layers, weights, values),
        ),
    );
  }

  async function update() {
    const own = outdate();
    const body = form.body();
    try {
      const values = body && (await activations(model, JSON.parse(body)));
      if (own !== calls) return;
      fill(errorSlot);
      draw(values);
    } catch (error) {
      if (own !== calls) return;
      fill(
        errorSlot,
        callout(
          "bad",
          error instanceof SyntaxError ? "An activation is not finite for this input." : message(error.message),
        ),
      );
      draw(null);
      if (error.isTemporary) updateAfter(RETRY_MS);
    }
  }

  function updateAfter(milliseconds) {
    clearTimeout(pause);
    pause = setTimeout(() => drawing.isConnected && update(), milliseconds);
  }

  form.element.addEventListener("submit", update);
  form.element.addEventListener("input", () => {
    outdate();
    updateAfter(TYPING_PAUSE_MS);
  });
  update();
  return drawing;
}

const signs = () => legend(["accent", "Positive"], ["second", "Negative"]);

/** The input, then each layer's activations. */
async function activations({ name, serving, card }, row) {
  const body = JSON.stringify({ signature_name: "activations", instances: [row] });
  const { predictions } = await post(`v1/models/${name}/versions/${serving}:predict`, body);
  // TF Serving's API leaves out the name of an only output.
  const layers = card.layers.length > 1 ? card.layers.map((_, at) => predictions[0][`layer_${at + 1}`]) : predictions;
  return [row, ...layers];
}
