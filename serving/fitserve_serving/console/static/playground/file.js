// Scoring a file. The gateway reads its bytes, so the file's encoding and delimiter are its business.

import { upload } from "../api.js";
import { fitserve, message } from "../commands.js";
import { fill, html } from "../dom.js";
import { figure, plural, shorten } from "../format.js";
import { bullets, callout, panel } from "../parts.js";
import { takesColumns } from "../targets.js";
import { preview } from "./preview.js";

const XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet";
const PREVIEW_BYTES = 65_536;
const MOST_DETAILS = 5;

/** One for each model, so that scored files outlast a release and a visit to another page. */
const scorings = new Map();

/** The files that were dropped, with the latest on top. They are sent one at a time. */
class Scoring {
  element = html("div.field.scoring", { role: "status" });
  #name;
  #serving;
  #queue = Promise.resolve();
  #scored = new Map(); // {entry, remark, version, download}, by the file's name

  /** Take note of the model as it is now. */
  follow({ name, serving }) {
    const hasChanged = serving !== this.#serving;
    [this.#name, this.#serving] = [name, serving];
    const advice = `Version ${serving} answers now. Drop the file again to use it.`;
    for (const { remark, version } of hasChanged ? this.#scored.values() : []) {
      fill(remark, version !== serving && callout("warning", advice));
    }
  }

  take(files) {
    for (const refused of this.element.querySelectorAll(".refused")) refused.remove();
    const entries = files.map((file) => html("div.field", html("p.muted", `Scoring ${file.name}…`)));
    this.element.prepend(...entries);
    for (const [at, file] of files.entries()) this.#queue = this.#queue.then(() => this.#score(file, entries[at]));
  }

  async #score(file, entry) {
    const title = html("h3", file.name);
    try {
      const [type, lineWord] = /\.xlsx$/i.test(file.name) ? [XLSX, "Row"] : ["text/csv", "Line"];
      const { headers, body } = await upload(`predict/${this.#name}`, file, {
        "Content-Type": type,
        Accept: "text/csv",
      });
      const summary = JSON.parse(headers.get("X-Scored"));
      const version = Number(headers.get("X-Model-Version"));
      const start = await body.slice(0, PREVIEW_BYTES).text();
      // Without the byte-order mark, Excel would not read the file as UTF-8.
      const download = URL.createObjectURL(new Blob(["\ufeff", body], { type: "text/csv" }));
      const saved = `${file.name.replace(/\.\w+$/, "")}-scored.csv`;
      const link = html("a.button.primary", { href: download, download: saved }, `Download ${shorten(saved, 32)}`);
      const remark = html("div.field");
      this.#replace(file.name, { entry, remark, version, download });
      fill(entry, title, summaryOf(summary, version, lineWord), remark, preview(start, summary), link);
    } catch (error) {
      fill(entry, title, refusal(this.#name, error)).classList.add("refused");
    }
  }

  /** A file that is scored again takes the place of its earlier result. */
  #replace(fileName, result) {
    const earlier = this.#scored.get(fileName);
    earlier?.entry.remove();
    URL.revokeObjectURL(earlier?.download);
    this.#scored.set(fileName, result);
  }
}

export function filePanel(model) {
  if (!scorings.has(model.name)) scorings.set(model.name, new Scoring());
  const scoring = scorings.get(model.name);
  scoring.follow(model);
  const needs = takesColumns(model.card)
    ? "It needs a header that names the columns above."
    : "It needs a column for each input.";
  const zone = dropZone((files) => scoring.take(files));
  return panel("Score a file", `${needs} It comes back as CSV, with predictions added.`, zone, scoring.element);
}

function dropZone(take) {
  const onchange = ({ target }) => {
    take([...target.files]);
    target.value = ""; // so that the same file can be chosen again once it is mended
  };
  const hover = (isOver) => (event) => {
    event.preventDefault();
    zone.classList.toggle("over", isOver);
  };
  const zone = html(
    "label.drop",
    { ondragover: hover(true), ondragleave: hover(false), ondrop: hover(false) },
    html("input", { type: "file", multiple: true, accept: ".csv,.tsv,.txt,.xlsx,text/csv", onchange }),
    html("span", "Drop CSV or xlsx files here, or ", html("u", "browse")),
  );
  zone.addEventListener("drop", ({ dataTransfer }) => take([...dataTransfer.files]));
  return zone;
}

const detail = ({ field, message }) => [field != null && html("b", `${field} `), message];

function summaryOf({ rows, skipped, doubted, notices }, version, lineWord) {
  const placed = (notice) => [notice.line && `${lineWord} ${figure(notice.line)}: `, detail(notice)];
  const noticed =
    doubted > 0 && html("b", `${plural(doubted, "row")} with missing or unusual input, marked in the file.`);
  return [
    html("p", html("b", `${plural(rows, "row")} scored`), ` by version ${version}, ${figure(skipped)} skipped.`),
    (noticed || notices.length > 0) && callout("warning", noticed, bullets(notices.map(placed))),
  ];
}

function refusal(name, error) {
  const others = (error.details ?? []).filter(({ row }) => row !== null).slice(1);
  const rest = others.length > MOST_DETAILS ? [`and at least ${plural(others.length - MOST_DETAILS, "other")}`] : [];
  // A server that refuses a large body at once may break the connection before the browser reads why.
  const mayBeTooLarge = error.status === 413 || !error.status;
  return [
    callout("bad", message(error.message), bullets([...others.slice(0, MOST_DETAILS).map(detail), ...rest])),
    mayBeTooLarge && [
      html("p.muted", "The command line scores a file of any size:"),
      fitserve(`predict ${name} --file ROWS.csv --out SCORED.csv --local`),
    ],
  ];
}
