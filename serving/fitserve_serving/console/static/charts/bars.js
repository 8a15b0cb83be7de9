// Labelled horizontal bars. They are HTML, so a long label wraps like any text.

import { html } from "../dom.js";
import { figure } from "../format.js";

/** Each row is {label, value, text?, faint?}. A full bar stands for `most`. */
export function bars(rows, most = Math.max(...rows.map((row) => row.value))) {
  const row = ({ label, value, text = figure(value), faint }) =>
    html(
      "li",
      { class: faint && "faint" },
      html("span.name", label),
      html("span.track", value > 0 && html("i", { style: { "--share": value / most } })),
      html("span.number", text),
    );
  return html("ul.bars", rows.map(row));
}
