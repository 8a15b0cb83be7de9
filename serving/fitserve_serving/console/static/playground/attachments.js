// A file as the value of a tensor's field: its bytes for a string, or its pixels for a network of images.

import { fill, html } from "../dom.js";
import { plural, sum } from "../format.js";

const GREY_WEIGHTS = [0.2989, 0.587, 0.114]; // as in tf.image.rgb_to_grayscale

/** The field, with a way to choose a file in place of typing. `toJson` gives a promise of a file's value as JSON. */
export function orFile(field, invitation, toJson) {
  const { control } = field;
  const caption = html("span");
  let file = null;

  function attach(chosen, problem) {
    file = chosen;
    control.placeholder = file?.name ?? "";
    const about = problem ?? (file && `${file.name}, ${plural(file.size, "byte")}. `);
    fill(caption, about, html("u", about ? "Choose another" : invitation));
  }

  function write(value) {
    attach(typeof value === "string" ? null : value);
    control.value = file ? "" : value;
  }

  async function onchange({ target }) {
    const [chosen] = target.files;
    if (!chosen) return;
    try {
      write({ name: chosen.name, size: chosen.size, json: await toJson(chosen) });
    } catch {
      control.value = "";
      attach(null, `${chosen.name} cannot be read. `);
    }
    target.value = "";
    target.dispatchEvent(new Event("input", { bubbles: true }));
  }

  control.addEventListener("input", () => attach(null));
  return {
    ...field,
    beside: html("label.attach", html("input", { type: "file", onchange }), caption),
    read: () => file ?? control.value,
    write,
    json: () => file?.json ?? field.json(),
  };
}

/** A file's bytes as TF Serving's API takes them, inside `depth` lists. */
export async function asBytes(file, depth) {
  const { promise, resolve, reject } = Promise.withResolvers();
  const reader = Object.assign(new FileReader(), { onload: resolve, onerror: reject });
  reader.readAsDataURL(file);
  await promise;
  return `${"[".repeat(depth)}{"b64": "${reader.result.split(",").at(-1)}"}${"]".repeat(depth)}`;
}

/** An image, resized to one row's `shape`, with pixels on the `scale` of a card, such as "0..1". */
export async function asPixels(file, shape, scale) {
  const image = await createImageBitmap(file, { colorSpaceConversion: "none" });
  const [height, width] = [shape[0] ?? image.height, shape[1] ?? image.width];
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(image, 0, 0, width, height);
  const { data } = context.getImageData(0, 0, width, height);
  const [low, high] = scale.split("..").map(Number);
  const scaled = (level) => Number((low + (level * (high - low)) / 255).toPrecision(6));
  function pixel(at) {
    const colours = [...data.subarray(4 * at, 4 * at + 4)];
    const grey = scaled(Math.round(sum(GREY_WEIGHTS.map((weight, channel) => weight * colours[channel]))));
    if (shape.length === 2) return grey;
    return shape[2] === 1 ? [grey] : colours.slice(0, shape[2] ?? 3).map(scaled);
  }
  const line = (_, y) => Array.from({ length: width }, (_, x) => pixel(y * width + x));
  return JSON.stringify(Array.from({ length: height }, line));
}
