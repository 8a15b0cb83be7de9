// Scoring a CSV file. The gateway reads its bytes, so the file's encoding and delimiter are its business.

import { post } from "../api.js";
import { fill, html } from "../dom.js";
import { plural, shorten } from "../format.js";
import { callout, command, message, panel } from "../parts.js";
import { preview } from "./preview.js";

const PREVIEW_BYTES = 65_536;
const MOST_DETAILS = 5;

export function csvPanel({ name, card }) {
  const outcome = html("div.field", { role: "status" });
  let download = null;
  let files = 0;

  async function score(file) {
    const own = ++files;
    fill(outcome, html("p.muted", `Scoring ${file.name}…`));
    try {
      const response = await post(`predict/${name}`, file, { "Content-Type": "text/csv", Accept: "text/csv" });
      const scored = await response.blob();
      const start = await scored.slice(0, PREVIEW_BYTES).text();
      if (own !== files) return;
      URL.revokeObjectURL(download);
      // Without the byte-order mark, Excel would not read the file as UTF-8.
      download = URL.createObjectURL(new Blob(["\ufeff", scored], { type: "text/csv" }));
      const saved = `${file.name.replace(/\.\w+$/, "")}-scored.csv`;
      fill(
        outcome,
        preview(start),
        html("a.button.primary", { href: download, download: saved }, `Download ${shorten(saved, 32)}`),
      );
    } catch (error) {
      if (own === files) fill(outcome, refusal(name, error));
    }
  }

  const onchange = ({ target }) => {
    if (target.files.length) score(target.files[0]);
    target.value = ""; // so that the same file can be chosen again once it is mended
  };
  const hover = (isOver) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", isOver);
  };
  const zone = html(
    "label.drop",
    { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    html("input", { type: "file", accept: ".csv,.tsv,.txt,text/csv", onchange }),
    html("span", "Drop a CSV file here, or ", html("u", "choose one")),
  );
  zone.addEventListener("drop", ({ dataTransfer }) => dataTransfer.files.length && score(dataTransfer.files[0]));

  const needs =
    card.kind === "table" ? "It needs a header that names the columns above." : "It needs a column for each input.";
  return panel("Score a file", `${needs} It comes back with predictions added.`, zone, outcome);
}

function refusal(name, error) {
  const others = (error.details ?? []).filter((detail) => detail.row !== null).slice(1);
  const item = (detail) => html("li", detail.field != null && html("b", `${detail.field} `), detail.message);
  const rest =
    others.length > MOST_DETAILS && html("li", `and at least ${plural(others.length - MOST_DETAILS, "other")}`);
  // A server that refuses a large body at once may break the connection before the browser reads why.
  const mayBeTooLarge = error.status === 413 || !error.status;
  return [
    callout(
      "bad",
      message(error.message),
      others.length > 0 && html("ul", others.slice(0, MOST_DETAILS).map(item), rest),
    ),
    mayBeTooLarge && [
      html("p.muted", "The command line scores a file of any size:"),
      command(`fitserve predict ${name} --file ROWS.csv --out SCORED.csv`),
    ],
  ];
}
