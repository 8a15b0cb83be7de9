// The field for one row of a tensor. See fields.js for what a field is.

import { html } from "../dom.js";
import { tensorType } from "../format.js";
import { asBytes, asPixels, orFile } from "./attachments.js";
import { numberBox, textBox, withDecimalPoint } from "./fields.js";

/** A single string is typed as it is, and everything else as JSON. `pixels` is the scale of a model of images. */
export function tensorField(spec, example, pixels) {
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
  if (spec.dtype === "string") {
    const holdsOne = (shape ?? []).every((size) => (size ?? 1) === 1);
    return holdsOne ? orFile(field, "Send a file's bytes", (file) => asBytes(file, shape?.length ?? 0)) : field;
  }
  const isImage = pixels && [2, 3].includes(shape?.length);
  return isImage ? orFile(field, "Choose an image", (file) => asPixels(file, shape, pixels)) : field;
}
