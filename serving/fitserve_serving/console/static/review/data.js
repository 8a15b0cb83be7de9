// What a version learnt from, and what it takes and gives.

import { html } from "../dom.js";
import { figure, listed, plural, tensorType } from "../format.js";
import { bullets, panel, table } from "../parts.js";
import { targetsOf } from "../targets.js";

const MOST_RANGES = 20;

export function dataPanel(card) {
  const { kind, score, spec, columns } = card;
  const rows = score.learnt_rows ? plural(score.learnt_rows, "different row") : plural(score.rows, "row");
  const source = spec.table ? [" of ", html("b", spec.table)] : null;
  const about =
    kind === "imported"
      ? [
          "It was trained elsewhere, on rows that are not known here, and measured on ",
          plural(score.rows, "labelled row"),
        ]
      : ["It learnt from ", rows];
  const hidden = columns.filter(
    (each) => each.kind === "category" && each.counts?.length > (each.categories?.length ?? 0),
  );
  const facts = [
    columns.length > 0 && `It takes ${plural(columns.length, "column")}.`,
    targetsOf(card).map(({ target }) => aboutTarget(target)),
    hidden.length > 0 &&
      `Values of ${listed(hidden.map(({ name }) => name))} may identify someone, so this report leaves them out.`,
  ];
  return panel("The table", null, html("p", about, source, "."), bullets(facts.flat().filter(Boolean)));
}

const aboutTarget = ({ name, classes }) =>
  `It predicts ${name}, ${classes ? `one of ${classes.length} classes` : "a number"}.`;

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
