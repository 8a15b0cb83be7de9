// A small network with every neuron and weight.

import { responsive } from "../charts/frame.js";
import { svg } from "../dom.js";
import { figure } from "../format.js";
import { scrolling } from "../parts.js";
import { columnName, neuronName } from "./names.js";

const HEADING_HEIGHT = 52;
const NARROWEST_GAP = 108;
const MOST_LABELLED_WEIGHTS = 12;

/** `values` are the input and each layer's activations, or null. */
export function neuronDiagram(layers, weights, values) {
  const sizes = [weights[0].weights.length, ...layers.map((layer) => layer.size)];
  const tallest = Math.max(...sizes);
  const isRoomy = tallest <= 5;
  const [radius, pitch] = isRoomy ? [27, 116] : [20, 48];
  const heaviest = Math.max(...weights.flatMap((layer) => layer.weights.flat().map(Math.abs))) || 1;
  const height = HEADING_HEIGHT + tallest * pitch;

  function draw(available) {
    const margin = radius + (available < 500 ? 6 : 44);
    const width = Math.max(available, 2 * margin + layers.length * NARROWEST_GAP);
    const at = (column, index) => ({
      x: margin + (column * (width - 2 * margin)) / layers.length,
      y: HEADING_HEIGHT + (index + 0.5 + (tallest - sizes[column]) / 2) * pitch,
    });

    function links(column, index) {
      const to = at(column, index);
      const [before, own] = [sizes[column - 1], sizes[column]];
      // Labels stand towards the side with more neurons, where the lines are furthest apart.
      const inset = Math.max(0.2, (radius + 22) / (to.x - at(column - 1, 0).x));
      const along = before <= own ? 1 - inset : inset;
      return weights[column - 1].weights.map((row, source) => {
        const [from, weight] = [at(column - 1, source), row[index]];
        const ends = { x1: from.x, y1: from.y, x2: to.x, y2: to.y };
        const look = { class: weight < 0 && "negative", "stroke-width": 0.75 + (3.25 * Math.abs(weight)) / heaviest };
        const spot = { x: from.x + (to.x - from.x) * along, y: from.y + (to.y - from.y) * along };
        return {
          line: svg("line.weight", { ...ends, ...look }, svg("title", String(weight))),
          label: before * own <= MOST_LABELLED_WEIGHTS && weightLabel(spot, figure(weight, 3)),
        };
      });
    }

    function neuron(column, index) {
      const { x, y } = at(column, index);
      const name = neuronName(column, index, layers.length);
      const value = values?.[column][index];
      const bias = weights[column - 1]?.biases[index];
      const strength = value == null || !column ? 0 : Math.abs(value) / Math.max(1, ...values[column].map(Math.abs));
      return svg(
        "g.neuron",
        { class: value < 0 && "negative", style: { "--strength": strength } },
        svg("title", `${name} = ${value ?? "?"}`, bias != null && `, bias ${bias}`),
        svg("circle", { cx: x, cy: y, r: radius }),
        svg("text.value", { x, y, class: !isRoomy && "small" }, value == null ? "" : inCircle(value, isRoomy ? 4 : 2)),
        isRoomy && svg("text.caption", { x, y: y + radius + 13 }, name, bias != null && ` bias ${figure(bias, 3)}`),
      );
    }

    const each = (from, make) =>
      sizes.flatMap((size, column) =>
        column < from ? [] : Array.from({ length: size }, (_, index) => make(column, index)),
      );
    const lines = each(1, links).flat();
    const heading = (_, column) => [
      svg("text.heading", { x: at(column, 0).x, y: 14 }, columnName(column, layers.length)),
      svg("text.caption", { x: at(column, 0).x, y: 32 }, layers[column - 1]?.activation),
    ];
    return svg(
      "svg.diagram",
      {
        width,
        height,
        role: "img",
        "aria-label": `A ${sizes.join("-")} network; the forward pass below has its numbers`,
      },
      sizes.map(heading),
      lines.map(({ line }) => line),
      lines.map(({ label }) => label),
      each(0, neuron),
    );
  }

  return scrolling("Diagram", responsive(draw, height));
}

/** On a patch of its own, or a line would pass for a minus sign. */
function weightLabel({ x, y }, text) {
  const width = 6.4 * text.length + 6;
  return [
    svg("rect.patch", { x: x - width / 2, y: y - 7, width, height: 14, rx: 7 }),
    svg("text.weight-label", { x, y }, text),
  ];
}

function inCircle(value, decimals) {
  const size = Math.abs(value);
  if (size >= 1e4) return value.toExponential(0).replace("-", "−").replace("+", "");
  const wholeDigits = String(Math.floor(size)).length;
  return figure(Number(value.toFixed(Math.max(0, decimals + 1 - wholeDigits))), 5);
}
