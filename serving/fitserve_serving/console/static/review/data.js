// What a version learnt from, and what it takes and gives.

import { html } from "../dom.js";
import { figure, listed, plural, tensorType } from "../format.js";
import { bullets, panel, table } from "../parts.js";
import { aboutCopies } from "../scores.js";
import { targetsOf } from "../targets.js";

const MOST_RANGES = 20;

export function dataPanel(card) {
  const { kind, spec, columns } = card;
  const [targets, isImported] = [targetsOf(card), kind === "imported"];
  const rowsOf = ({ score: { learnt_rows, rows } }) =>
    learnt_rows ? plural(learnt_rows, "different row") : plural(rows, isImported ? "labelled row" : "row");

  /** A row may lack some of several targets, so each then has its own count. */
  function aboutTarget(own) {
    const { name, classes } = own.target;
    const what = classes ? `one of ${classes.length} classes` : "a number";
    return `It predicts ${name}, ${what}${targets.length > 1 ? `, which is in ${rowsOf(own)}` : ""}.`;
  }

  const hidden = columns.filter(
    (each) => each.kind === "category" && each.counts?.length > (each.categories?.length ?? 0),
  );
  const facts = [
    columns.length > 0 && `It takes ${plural(columns.length, "column")}.`,
    ...targets.map(aboutTarget),
    hidden.length > 0 &&
      `Values of ${listed(hidden.map(({ name }) => name))} may identify someone, so this report leaves them out.`,
  ];
  const summary = [
    isImported ? "It was trained elsewhere, on rows that are not known here, and measured on " : "It learnt from ",
    targets.length > 1 ? "the rows" : rowsOf(card),
    spec.table && [" of ", html("b", spec.table)],
  ];
  return panel("The table", null, html("p", summary, ".", aboutCopies(card)), bullets(facts.filter(Boolean)));
}

export function interfacePanel({ inputs, outputs, columns }) {
  const rows = (role, specs) => specs.map((spec) => [spec.name, role, tensorType(spec)]);
  const ranges = columns
    .slice(0, MOST_RANGES)
    .map(({ name, minimum, maximum }) => [name, `${figure(minimum)} to ${figure(maximum)}`]);
  return panel(
    "Inputs and outputs",
    null,
    table("Tensors", ["Tensor", "Role", "Type"], [...rows("input", inputs), ...rows("output", outputs)]),
    ranges.length > 0 && table("Ranges", ["Value", "Range in training"], ranges),
    columns.length > MOST_RANGES && html("p.muted", `And ${figure(columns.length - MOST_RANGES)} more.`),
  );
}

export const layersPanel = ({ layers, score }) =>
  panel(
    "Layers",
    score
      ? "A dense network, trained by gradient descent on its squared error."
      : "A dense network with given weights.",
    table(
      "Layers",
      ["Layer", { numbers: "Units" }, "Activation"],
      layers.map(({ size, activation }, at) => [at + 1, figure(size), activation]),
    ),
  );
