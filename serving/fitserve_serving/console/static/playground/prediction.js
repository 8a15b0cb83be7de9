// One row's prediction: a value with its interval, class bars, or a model's raw outputs.

import { bars } from "../charts/bars.js";
import { intervalLine } from "../charts/interval.js";
import { html } from "../dom.js";
import { figure, percent, plural, shorten } from "../format.js";

const MOST_CLASSES = 10;
const MOST_FIGURES = 12;
const LONGEST_OUTPUT = 2000;

/** An imported model's 64-bit integers keep their digits, in browsers that can give a number's source. */
export function parseReply(text, card) {
  const exact = (key, value, context) =>
    context && !Number.isSafeInteger(value) && /^-?\d+$/.test(context.source) ? JSON.rawJSON(context.source) : value;
  return JSON.parse(text, card.kind === "imported" ? exact : undefined);
}

export function prediction({ card, canary }, { version, predictions: [row] }) {
  const source = `Answered by version ${version}${version === canary?.version ? ", the canary" : ""}.`;
  // A canary may have been trained for another task, so the reply's own form decides.
  const draw = !card.target ? outputs : row.probabilities ? classes : "lower" in Object(row) ? estimate : outputs;
  return [draw(row, card), html("p.hint", source)];
}

const result = (label, value) => html("dl.result", html("dt", label), html("dd", value));

const estimate = (row, { target }) => [
  result(target.name, figure(row.value, 5)),
  intervalLine(row),
  html(
    "p.muted",
    target.interval && `${percent(target.interval, 1)} interval: `,
    html("b", figure(row.lower, 5)),
    " to ",
    html("b", figure(row.upper, 5)),
  ),
];

function classes({ label, probabilities }, { target }) {
  const rows = Object.entries(probabilities)
    .map(([name, value]) => ({ label: name, value, text: chance(value), faint: name !== label }))
    .sort((one, other) => other.value - one.value);
  const rest = rows.length - MOST_CLASSES;
  return [
    result(target.name, label),
    bars(rows.slice(0, MOST_CLASSES), 1),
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
