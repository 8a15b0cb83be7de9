// The first rows of a scored CSV file, as a table that opens on its predictions.

import { html } from "../dom.js";
import { shorten } from "../format.js";
import { table } from "../parts.js";

const ROWS = 4;
const LONGEST_CELL = 30;

/** `text` is the start of a file that the gateway wrote, so its quoting is standard and it has a `prediction`. */
export function preview(text) {
  const [, delimiter] = text.match(/([,;\t|:])"?prediction/) ?? [];
  if (!delimiter) return null;
  const cells = new RegExp(`(?:"((?:[^"]|"")*)"|([^"${delimiter}\r\n]*))([${delimiter}]|\r\n)`, "gy");
  const lines = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cells)) {
    lines.at(-1).push(shorten(plain ?? quoted.replaceAll('""', '"'), LONGEST_CELL));
    if (end !== delimiter && lines.push([]) > ROWS + 1) break;
  }
  const [header, ...rows] = lines.slice(0, -1);
  if (!header) return null;
  const shown = table(
    "The first rows",
    header,
    rows.map((row) => row.slice(0, header.length)),
  );
  requestAnimationFrame(() => (shown.scrollLeft = shown.scrollWidth));
  return html("div.preview", shown);
}
