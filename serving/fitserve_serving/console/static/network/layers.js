// A network as a block for each layer, with a square for each neuron.

import { html } from "../dom.js";
import { figure, plural } from "../format.js";
import { columnName } from "./names.js";

const MOST_SQUARES = 256;

/** `values` are the input and each layer's activations, where they are known. */
export function layerBlocks(card, values) {
  const block = ({ size, unit = "neuron", activation, about }, column) =>
    html(
      "li",
      html(
        "div.block",
        html("h3", columnName(column, card.layers.length)),
        html("p.muted", about ?? [plural(size, unit), activation && `, ${activation}`]),
        size > 0 && squares(size, values?.[column]),
        size > MOST_SQUARES && html("p.hint", `The first ${MOST_SQUARES}`),
      ),
    );
  return html("ol.layers", [inputOf(card), ...card.layers].map(block));
}

/** A forecast's columns only say which series and step are meant. Its network sees features of the history. */
function inputOf({ forecast, target, columns, inputs }) {
  if (forecast) return { about: "lags, calendar, known inputs" };
  if (target) return { size: columns.length, unit: "column", activation: "encoded" };
  return { size: inputs[0].shape[1], unit: "number" };
}

function squares(size, values) {
  const count = Math.min(size, MOST_SQUARES);
  const largest = Math.max(...(values?.slice(0, count).map(Math.abs) ?? [])) || 1;
  const square = (_, index) => {
    const value = values?.[index];
    if (value == null) return html("i.unknown");
    return html("i", {
      class: value < 0 && "negative",
      title: figure(value),
      style: { "--strength": Math.abs(value) / largest },
    });
  };
  const across = Math.min(count, count > 64 ? 16 : 8);
  return html("div.squares", { style: { "--across": across } }, Array.from({ length: count }, square));
}
