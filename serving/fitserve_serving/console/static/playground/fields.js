// A field for each kind of input. Each is {name, hint, control, example, json}, and may have more:
// a `label` other than its name, `suggestions` to type, an element to stand `beside` the control, and `read` and
// `write`, if its state is more than the control's value.
//
// `json` gives the value as JSON text, or throws a SyntaxError that says what is wrong. The request is joined from
// those texts, because a JavaScript number would round a tensor's 64-bit integer.

import { html } from "../dom.js";
import { distinctly, plural } from "../format.js";

const MOST_CHOICES = 50;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const GROUPED_IN_THOUSANDS = /^[-+]?[1-9]\d{0,2},\d{3}$|,.*[,.]|\..*,/;
const CLOCKS = ["h:mm", "m:ss"];

export const textBox = (attributes) =>
  html("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });

/** A phone's keypad for numbers may have no minus key, so a touch screen gets a button for the sign. */
export function numberBox(attributes) {
  const control = textBox({ inputmode: "decimal", ...attributes });
  function onclick() {
    control.value = control.value.replace(/^\s*([-−]?)\+?/, (_, minus) => (minus ? "" : "-"));
    control.dispatchEvent(new Event("input", { bubbles: true }));
  }
  return { control, beside: html("button.sign", { type: "button", "aria-label": "Change the sign", onclick }, "±") };
}

/** In many countries that keypad has only a decimal comma. One that could also group thousands is refused. */
export function withDecimalPoint(text) {
  if (GROUPED_IN_THOUSANDS.test(text))
    throw new SyntaxError("Write decimals with a point, and no thousands separators.");
  return text.replace(",", ".");
}

/** The name of a column of numbers, with the unit that they had in the training table. 45% was read as 0.45. */
export function withUnit(name, { reading }) {
  const unit = new Map(Object.entries(reading.units ?? {})).get(name);
  const meaning = unit === "%" ? "1 is 100%" : CLOCKS.includes(unit) ? "seconds" : unit;
  return meaning ? `${name} (${meaning})` : name;
}

export function columnField(card, column, example) {
  const { name, kind } = column;
  const field = {
    name,
    label: kind === "number" ? withUnit(name, card) : name,
    example,
    ...KINDS[kind](column, example),
  };
  // A forecast is asked about times after this range, which must not look like a limit.
  return card.forecast?.time === name ? { ...field, hint: `history: ${field.hint}` } : field;
}

const asString = (control) => () => JSON.stringify(control.value || null);

export function number({ minimum, maximum, clock }, example, mayBeMissing = true) {
  const { control, beside } = numberBox({ placeholder: mayBeMissing && "missing" });
  function json() {
    const text = control.value.trim().replace("−", "-");
    if (!text && mayBeMissing) return "null";
    if (clock && text.includes(":")) return JSON.stringify(text);
    const digits = withDecimalPoint(text);
    if (!NUMBER.test(digits)) throw new SyntaxError("Expected a number, such as 12.5.");
    if (!Number.isFinite(Number(digits))) throw new SyntaxError("This number is too large.");
    return String(Number(digits));
  }
  // No thousands separators: the hint shows numbers as they are typed.
  const range = [minimum, maximum]
    .map(distinctly([minimum, maximum], { least: 6 }))
    .join(" to ")
    .replaceAll(",", "");
  return { control, beside, json, hint: minimum != null && range };
}

/** A date or time that is half typed has no value, and must not pass for a missing one. */
function picker(attributes, noun) {
  const control = html("input", attributes);
  function json() {
    if (control.validity.badInput) throw new SyntaxError(`Complete the ${noun}, or clear it.`);
    return asString(control)();
  }
  return { control, json };
}

const iso = (seconds) => new Date(Math.round(seconds) * 1000).toISOString();

function date({ minimum, maximum }, example) {
  const hasTime = example?.includes("T") || ![minimum, maximum].every(Number.isInteger);
  const bound = (days) =>
    iso(days * 86_400)
      .slice(0, maximum - minimum < 2 && hasTime ? 16 : 10)
      .replace("T", " ");
  return {
    ...picker(hasTime ? { type: "datetime-local", step: 1 } : { type: "date" }, "date"),
    example: example && hasTime && !example.includes("T") ? `${example}T00:00` : example,
    hint: `${bound(minimum)} to ${bound(maximum)}`,
  };
}

function time({ minimum, maximum }) {
  const bound = (seconds) => iso(seconds).slice(11, minimum % 60 || maximum % 60 ? 19 : 16);
  return { ...picker({ type: "time", step: 1 }, "time"), hint: `${bound(minimum)} to ${bound(maximum)}` };
}

function text() {
  const control = html("textarea.prose", { rows: 3, placeholder: "missing" });
  return { control, json: asString(control), hint: "free text" };
}

/** What was chosen under an earlier release stays chosen, also if this one does not know it. */
function choice(values) {
  const option = (value, label = value) => html("option", { value }, label);
  const control = html(
    "select",
    values.map((value) => option(value)),
    option("", "(missing)"),
  );
  function write(value) {
    control.value = value;
    if (control.selectedIndex >= 0) return;
    control.append(option(value, `${value} (not seen in training)`));
    control.value = value;
  }
  return { control, write };
}

function boolean() {
  const field = choice(["true", "false"]);
  return { ...field, json: () => field.control.value || "null" };
}

/** A card lists only the public values, though it counts all. A private one must be typed. */
function category({ categories = [], counts = [] }) {
  const hasPrivate = counts.length > categories.length;
  const field =
    hasPrivate || categories.length > MOST_CHOICES
      ? {
          control: textBox({ placeholder: "missing" }),
          suggestions: categories.length > 0 && categories,
          hint: categories.length ? plural(counts.length, "known value") : "private values",
        }
      : choice(categories);
  return { ...field, json: asString(field.control) };
}

const KINDS = { number, date, time, text, boolean, category };
