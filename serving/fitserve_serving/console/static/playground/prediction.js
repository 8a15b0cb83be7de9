// One row's prediction: a value with its interval, class bars, or a model's raw outputs.

import { bars } from "../charts/bars.js";
import { intervalLine } from "../charts/interval.js";
import { html } from "../dom.js";
import { distinctly, figure, percent, plural, shorten } from "../format.js";
import { partsOf } from "../targets.js";
import { withUnit } from "./fields.js";

const MOST_CLASSES = 10;
const MOST_FIGURES = 12;
const LONGEST_OUTPUT = 2000;

/** A reviver that keeps the digits of 64-bit integers, in browsers that can give a number's source. */
export const exactIntegers = (key, value, context) =>
  context && !Number.isSafeInteger(value) && /^-?\d+$/.test(context.source) ? JSON.rawJSON(context.source) : value;

/** The first `rows` predictions of a reply. */
export function prediction({ card, canary }, { version, predictions }, rows) {
  const source = `Answered by version ${version}${version === canary?.version ? ", the canary" : ""}.`;
  const answer = (row, at) => [rows > 1 && html("h3", `Row ${at + 1}`), ofRow(row, card)];
  return [predictions.slice(0, rows).map(answer), html("p.hint", source)];
}

function ofRow(row, card) {
  const parts = partsOf(row, card);
  const draw = (part, target) => (part.probabilities ? classes(part, target) : estimate(part, target, card));
  return parts.length
    ? parts.map(({ target, pick }) => html("div.target", draw(pick(row), target)))
    : outputs(row, card);
}

const result = (label, value) => html("dl.result", html("dt", label), html("dd", value));

function estimate(row, target, card) {
  const write = distinctly([row.lower, row.value, row.upper], { least: 5 });
  return [
    result(withUnit(target.name, card), write(row.value)),
    intervalLine(row, write),
    html(
      "p.muted",
      target.interval && `${percent(target.interval, 1)} interval: `,
      html("b", write(row.lower)),
      " to ",
      html("b", write(row.upper)),
    ),
  ];
}

function classes({ label, probabilities }, target) {
  const rows = Object.entries(probabilities)
    .map(([name, value]) => ({ label: name, value, text: chance(value), tone: name !== label && "faint" }))
    .sort((one, other) => other.value - one.value);
  const rest = rows.length - MOST_CLASSES;
  return [
    result(target.name, label),
    bars(rows.slice(0, MOST_CLASSES), 1),
    target.threshold != null &&
      html("p.muted", `The label is ${target.positive} from a probability of ${figure(100 * target.threshold)}%.`),
    rest > 0 && html("p.muted", `And ${plural(rest, "less likely label")}.`),
  ];
}

/** Rounding must not turn a likelihood into a certainty. */
const chance = (value) => (value > 0.999 ? "> 99.9%" : value < 0.001 ? "< 0.1%" : percent(value, 1));

function outputs(row, card) {
  const named = card.outputs.length > 1 ? Object.entries(row) : [[card.outputs[0].name, row]];
  const isShort = (value) => Array.isArray(value) && value.length <= MOST_FIGURES && value.every(Number.isFinite);
  const entries = named.flatMap(([name, value]) =>
    isShort(value) ? value.map((item, at) => [`${name}[${at}]`, item]) : [[name, value]],
  );
  const show = ([name, value]) => {
    const text = shorten(JSON.stringify(value), LONGEST_OUTPUT);
    return result(name, text.length > 24 ? html("code", text) : text);
  };
  return html("div.results", entries.map(show));
}
