// The fields of a card's form. Each is {name, hint, control, example, json}.
//
// `json` gives the value as JSON text, or throws a SyntaxError that says what is wrong. Values stay text all the
// way to the gateway, because a JavaScript number would round a 64-bit integer.

import { html } from "../dom.js";
import { figure, plural, tensorType } from "../format.js";

const MOST_NUMBER_FIELDS = 32;
const MOST_CHOICES = 50;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** The fields, and `join`, which makes a request's body of their JSON texts. */
export function fieldsOf({ card, example }) {
  const asRecord = (fields) => ({
    fields,
    join: (texts) => `{${texts.map((text, at) => `${JSON.stringify(fields[at].name)}: ${text}`).join(", ")}}`,
  });
  if (card.kind === "table") return asRecord(card.columns.map((column) => cellField(column, example[column.name])));
  if (card.kind === "imported") return asRecord(card.inputs.map((spec) => tensorField(spec, example?.[spec.name])));
  if (example.length > MOST_NUMBER_FIELDS)
    return { fields: [tensorField(card.inputs[0], example)], join: ([row]) => row };
  return {
    fields: example.map((value, at) => numberField(card.columns[at] ?? { name: `inputs[${at}]` }, value, false)),
    join: (texts) => `[${texts.join(", ")}]`,
  };
}

function cellField(column, example) {
  if (column.kind === "number") return numberField(column, example, true);
  if (column.kind === "date") return dateField(column, example);
  return column.kind === "boolean" ? booleanField(column, example) : categoryField(column, example);
}

const textBox = (attributes) =>
  html("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });

function choices(values) {
  const option = (value) => html("option", { value }, value);
  return html("select", values.map(option), html("option", { value: "" }, "(missing)"));
}

function numberField({ name, minimum, maximum }, example, mayBeMissing) {
  const control = textBox({ placeholder: mayBeMissing && "missing" });
  // No thousands separators: the hint shows numbers as they are typed.
  const bound = (value) => figure(value, 6).replaceAll(",", "");
  function json() {
    const text = control.value.trim().replace("−", "-");
    if (!text && mayBeMissing) return "null";
    if (text.includes(",")) throw new SyntaxError("Write decimals with a point, and no thousands separators.");
    if (!NUMBER.test(text)) throw new SyntaxError("Expected a number, such as 12.5.");
    if (!Number.isFinite(Number(text))) throw new SyntaxError("This number is too large.");
    return String(Number(text));
  }
  return { name, control, example, json, hint: minimum == null ? "" : `${bound(minimum)} to ${bound(maximum)}` };
}

function dateField({ name, minimum, maximum }, example) {
  const day = (days) => new Date(days * 86_400_000).toISOString().split("T")[0];
  const hasTime = ![minimum, maximum].every(Number.isInteger);
  const control = html("input", hasTime ? { type: "datetime-local", step: 1 } : { type: "date" });
  function json() {
    if (control.validity.badInput) throw new SyntaxError("Complete the date, or clear it.");
    return JSON.stringify(control.value || null);
  }
  const start = example && hasTime && !example.includes("T") ? `${example}T00:00` : example;
  return { name, control, json, example: start, hint: `${day(minimum)} to ${day(maximum)}` };
}

function booleanField({ name }, example) {
  const control = choices(["true", "false"]);
  return { name, control, example, hint: "", json: () => control.value || "null" };
}

function categoryField({ name, categories = [] }, example) {
  const isLong = categories.length > MOST_CHOICES;
  const control = isLong ? textBox({ placeholder: "missing" }) : choices(categories);
  return {
    name,
    control,
    example,
    suggestions: isLong && categories,
    hint: isLong ? plural(categories.length, "known value") : "",
    json: () => JSON.stringify(control.value || null),
  };
}

/** One row of an input. A single string is typed as it is, and everything else as JSON. */
function tensorField(spec, example) {
  const shape = spec.shape?.slice(1);
  const isSingle = shape?.length === 0;
  const isText = isSingle && spec.dtype === "string" && typeof (example ?? "") === "string";
  const control = isSingle
    ? textBox()
    : html("textarea", { rows: JSON.stringify(example ?? "").length > 60 ? 5 : 1, spellcheck: "false" });
  function json() {
    if (isText) return JSON.stringify(control.value);
    try {
      JSON.parse(control.value);
    } catch {
      throw new SyntaxError(`Expected JSON, such as ${isSingle ? "1 or true" : "[1, 2]"}.`);
    }
    return control.value.trim();
  }
  return {
    name: spec.name,
    control,
    json,
    example: isText || example == null ? example : JSON.stringify(example),
    hint: isSingle ? spec.dtype : tensorType({ ...spec, shape }),
  };
}
