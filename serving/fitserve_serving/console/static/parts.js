// The pieces that pages are made of.

import { html } from "./dom.js";

const TONE_OF_STATE = {
  ready: "good",
  better: "good",
  loading: "warning",
  failed: "bad",
  unreachable: "bad",
  worse: "bad",
};

/** A `tone`, here and in a callout, is "good", "warning", "bad" or "accent". A badge without one is grey. */
export const badge = (tone, text) => html("span.badge", { class: tone }, text);

/** For a state or a verdict that the gateway names. */
export const stateBadge = (state, text = state) => badge(TONE_OF_STATE[state], text);

export const heading = (text) => html("h1", { tabindex: -1 }, text);

export const callout = (tone, ...content) => html("div.callout", { class: tone }, content);

export const panel = (title, about, ...content) =>
  html("section.panel", html("header", html("h2", title), about && html("p.muted", about)), content);

export const empty = (title, about, ...content) =>
  html("section.panel.empty", html("h2", title), html("p.muted", about), content);

/** A list of sentences, or nothing if there are none. */
export const bullets = (items) =>
  items.length > 0 &&
  html(
    "ul.bullets",
    items.map((item) => html("li", item)),
  );

/** One entry of a description list. */
export const fact = (label, value, remark) =>
  html("div", html("dt", label), html("dd", value), html("dd.muted", remark));

/** Large facts in a row. Each entry is [label, value, remark]; false ones are left out. */
export const figures = (...entries) =>
  html(
    "dl.figures",
    entries.filter(Boolean).map((entry) => fact(...entry)),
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
