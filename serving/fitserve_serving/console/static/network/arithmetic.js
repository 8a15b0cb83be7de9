// The forward pass written out, neuron by neuron, to follow by hand.

import { html } from "../dom.js";
import { figure, sum } from "../format.js";
import { table } from "../parts.js";
import { columnName, neuronName } from "./names.js";

const factor = (value) => (value < 0 ? `(${figure(value)})` : figure(value));

export function arithmetic(layers, weights, values) {
  return layers.map(({ activation }, at) => {
    const inputs = values[at];
    const rows = weights[at].biases.map((bias, index) => {
      const own = weights[at].weights.map((row) => row[index]);
      const terms = inputs.map((input, source) => html("span.unbroken", `${factor(input)} × ${factor(own[source])} +`));
      return [
        neuronName(at + 1, index, layers.length),
        html(
          "span.muted",
          terms.map((term) => [term, " "]),
          factor(bias),
        ),
        figure(sum(inputs.map((input, source) => input * own[source])) + bias, 5),
        html("b", figure(values[at + 1][index], 7)),
      ];
    });
    const name = columnName(at + 1, layers.length);
    return html(
      "div.pass",
      table(name, [name, "Inputs × weights + bias", { numbers: "Sum" }, { numbers: `${activation}(sum)` }], rows),
    );
  });
}
