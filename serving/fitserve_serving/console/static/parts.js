// The pieces that pages are made of.

import { fill, html } from "./dom.js";

const TONES = {
  ready: "good",
  steady: "good",
  released: "good",
  loading: "warning",
  shifted: "warning",
  canary: "accent",
  failed: "bad",
  damaged: "bad",
  unreachable: "bad",
};

export const badge = (state, text = state) => html("span.badge", { class: TONES[state] }, text);

export const heading = (text) => html("h1", { tabindex: -1 }, text);

export const callout = (tone, ...content) => html("div.callout", { class: tone }, content);

export const panel = (title, about, ...content) =>
  html("section.panel", html("header", html("h2", title), about && html("p.muted", about)), content);

export const empty = (title, about, ...content) =>
  html("section.panel.empty", html("h2", title), html("p.muted", about), content);

/** Each entry is [label, value, remark]; false ones are left out. */
export const figures = (...entries) =>
  html(
    "dl.figures",
    entries
      .filter(Boolean)
      .map(([label, value, remark]) => html("div", html("dt", label), html("dd", value), html("dd.muted", remark))),
  );

/** `columns` are headings; one over numbers is written {numbers: heading}. The first cell of a row is its heading. */
export function table(label, columns, rows) {
  const alignment = (index) => ({ class: columns[index].numbers && "number" });
  const head = columns.map((name, index) => html("th", alignment(index), name.numbers ?? name));
  const row = (cells) =>
    html(
      "tr",
      cells.map((cell, index) => html(index ? "td" : "th", alignment(index), cell)),
    );
  return scrolling(label, html("table", html("thead", html("tr", head)), html("tbody", rows.map(row))));
}

export const scrolling = (label, content) =>
  html("div.scrolling", { role: "group", "aria-label": label, tabindex: 0 }, content);

/** Text to copy. The clipboard is closed to pages on plain HTTP beyond localhost, so there the button selects it. */
export function command(text) {
  const code = html("code", text);
  const button = html("button.quiet", { type: "button", "aria-live": "polite" }, "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      fill(button, "Copied");
    } catch {
      getSelection().selectAllChildren(code);
      fill(button, "Selected");
    }
    setTimeout(() => fill(button, "Copy"), 1500);
  });
  return html("div.command", html("pre", code), button);
}

/** One of the gateway's messages, with its `commands` set as code. */
export const message = (text) =>
  text
    .split(/`((?:fitserve|Content-Type|Authorization)[^`]*)`/)
    .map((part, at) => (at % 2 ? html("code", part) : part));

export function failure(error) {
  if (!error.status)
    return empty(error.message, "Start it again, and this page will come back.", command("fitserve serve"));
  const title = error.status === 404 ? "Not found" : "This cannot be shown";
  return empty(title, message(error.message), html("a", { href: "./#/", id: "home" }, "See all models"));
}

/** A place that shows what `draw` makes of a promise's result. */
export function later(promise, draw) {
  const place = html("div.stack", { "aria-busy": "true" });
  promise.then(draw, failure).then((content) => fill(place, content).removeAttribute("aria-busy"));
  return place;
}
