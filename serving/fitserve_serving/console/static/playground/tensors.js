// The field for one row of a tensor. See fields.js for what a field is.

import { fill, html } from "../dom.js";
import { plural, tensorType } from "../format.js";
import { numberBox, textBox, withDecimalPoint } from "./fields.js";

/** A single string is typed as it is, and everything else as JSON. */
export function tensorField(spec, example) {
  const shape = spec.shape?.slice(1);
  const isSingle = shape?.length === 0;
  const isText = isSingle && spec.dtype === "string";
  const isNumber = isSingle && !["string", "bool"].includes(spec.dtype);
  const rows = JSON.stringify(example ?? "").length > 60 ? 5 : 1;
  const { control, beside } = isNumber
    ? numberBox()
    : { control: isSingle ? textBox() : html("textarea", { rows, spellcheck: "false" }) };
  function json() {
    if (isText) return JSON.stringify(control.value);
    const text = isNumber ? withDecimalPoint(control.value.trim()) : control.value.trim();
    try {
      JSON.parse(text);
    } catch {
      throw new SyntaxError(`Expected JSON, such as ${isSingle ? "1 or true" : "[1, 2]"}.`);
    }
    return text;
  }
  const field = {
    name: spec.name,
    control,
    beside,
    json,
    example: example == null ? "" : !isText ? JSON.stringify(example) : example.b64 ? atob(example.b64) : example,
    hint: isSingle ? spec.dtype : tensorType({ ...spec, shape }),
  };
  const holdsOneString = spec.dtype === "string" && (shape ?? []).every((size) => (size ?? 1) === 1);
  return holdsOneString ? orFile(field, shape?.length ?? 0) : field;
}

/** A string can also be a file's bytes, such as an image. `depth` lists stand around it. */
function orFile(field, depth) {
  const { control } = field;
  const caption = html("span");
  let file = null;

  function attach(chosen) {
    file = chosen;
    control.placeholder = file?.name ?? "";
    fill(
      caption,
      file && `${file.name}, ${plural(file.size, "byte")}. `,
      html("u", file ? "Choose another" : "Send a file's bytes"),
    );
  }

  function write(value) {
    attach(value.b64 === undefined ? null : value);
    control.value = file ? "" : value;
  }

  async function onchange({ target }) {
    const [chosen] = target.files;
    if (!chosen) return;
    write({ name: chosen.name, size: chosen.size, b64: await base64(chosen) });
    target.value = "";
    target.dispatchEvent(new Event("input", { bubbles: true }));
  }

  control.addEventListener("input", () => attach(null));
  return {
    ...field,
    beside: html("label.attach", html("input", { type: "file", onchange }), caption),
    read: () => file ?? control.value,
    write,
    json: () => (file ? `${"[".repeat(depth)}{"b64": "${file.b64}"}${"]".repeat(depth)}` : field.json()),
  };
}

function base64(file) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const reader = Object.assign(new FileReader(), {
    onload: () => resolve(reader.result.split(",").at(-1)),
    onerror: reject,
  });
  reader.readAsDataURL(file);
  return promise;
}
