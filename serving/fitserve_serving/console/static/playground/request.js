// Which fields a model's form has, and how their values make a request.

import { takesColumns } from "../targets.js";
import { columnField, number } from "./fields.js";
import { tensorField } from "./tensors.js";

const MOST_FIELDS = 32;

/** {fields, join, rows, about}. `join` makes the body from the fields' JSON texts, which fill `rows` rows. */
export function requestOf({ card, example }) {
  if (takesColumns(card)) {
    const fields = card.columns.map((column) => columnField(card, column, example[column.name]));
    return { fields, join: (texts) => record(card.columns, texts), about: "An empty field is a missing value." };
  }
  if (card.kind === "imported") return ofTensors(card, example);
  if (example.length > MOST_FIELDS) return { fields: [tensorField(card.inputs[0], example)], join: ([row]) => row };
  const field = (value, at) => ({
    name: `inputs[${at}]`,
    example: value,
    ...number(card.columns[at] ?? {}, value, false),
  });
  return { fields: example.map(field), join: list };
}

const record = (names, texts) => `{${names.map(({ name }, at) => `${JSON.stringify(name)}: ${texts[at]}`).join(", ")}}`;

const list = (texts) => `[${texts.join(", ")}]`;

/** The rows of a fixed batch may affect each other, so the whole batch is sent. */
function ofTensors({ inputs, tensor_reading }, example) {
  const batch = inputs.map((spec) => spec.shape?.[0]).find((size) => size > 1) ?? 1;
  const rows = batch * inputs.length <= MOST_FIELDS ? batch : 1;
  const examples = [example].flat();
  const each = (count, make) => Array.from({ length: count }, (_, row) => make(row));
  const field = (spec, row) => ({
    ...tensorField(spec, examples[row]?.[spec.name], tensor_reading?.pixels),
    ...(rows > 1 && { row, label: `${spec.name}, row ${row + 1}` }),
  });
  const fields = each(rows, (row) => inputs.map((spec) => field(spec, row))).flat();
  if (batch === 1) return { fields, join: (texts) => record(inputs, texts) };
  return {
    fields,
    rows,
    join: (texts) => list(each(batch, (row) => record(inputs, texts.slice((row % rows) * inputs.length)))),
    about: `It takes ${batch} rows at a time${rows === 1 ? `, so this row is sent ${batch} times` : ""}.`,
  };
}
