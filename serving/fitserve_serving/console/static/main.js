// Showing the page that the address names, and keeping it fresh.
//
// A page is {title, load, parts}. A part is {watch, draw, isReadOnly}, and is drawn again only when what it watches
// in the loaded data changes, so a form keeps what was typed while the figures around it move. A part that only
// shows things is patched in place.

import "./theme.js";
import { GatewayError, server } from "./api.js";
import { fill, html, patch } from "./dom.js";
import { failure } from "./failures.js";
import { withKey } from "./key.js";
import { outage } from "./outage.js";
import { modelPage } from "./pages/model.js";
import { overviewPage } from "./pages/overview.js";

const REFRESH_MS = 3000;
const main = document.querySelector("main");
let visits = 0;

function pageAt(hash) {
  const [, name, tab, version] = hash.match(/^#\/models\/([\w-]+)(?:\/(\w+)(?:\/(\d+))?)?$/) ?? [];
  return name ? modelPage(name, tab, version && Number(version)) : overviewPage;
}

async function visit() {
  const own = ++visits;
  const page = pageAt(location.hash);
  const slots = page.parts.map((part) => ({ part, element: html("div.stack") }));
  document.title = `${page.title} · fitserve`;
  // The old page stays until the new one has loaded, and would take half of what is being typed with it.
  for (const control of main.querySelector("form.inputs")?.elements ?? []) control.disabled = true;
  while (own === visits) {
    const { data, error } = await load(page, () => own === visits);
    if (own !== visits) return;
    if (error && error.status !== 404 && slots[0].element.isConnected) outage.begin(error.message);
    else {
      outage.end();
      keepingFocus(() => (error ? fill(main, failure(error)) : show(slots, data)));
    }
    do await pause();
    while (document.hidden);
  }
}

/** {data} or {error}. */
async function load(page, isCurrent) {
  const onHang = (error) => isCurrent() && outage.begin(error.message);
  try {
    return { data: await withKey(main, page.load, { onHang, onAsk: outage.end }) };
  } catch (error) {
    return { error: error instanceof GatewayError ? error : new GatewayError("The answer is not the gateway's", 502) };
  }
}

function show(slots, data) {
  const isNew = !slots[0].element.isConnected;
  if (isNew)
    fill(
      main,
      slots.map((slot) => slot.element),
    );
  for (const slot of slots) {
    const { watch, draw, isReadOnly } = slot.part;
    const watched = JSON.stringify([server, watch(data)]);
    if (isNew || watched !== slot.watched) (isReadOnly ? patch : fill)(slot.element, draw(data));
    slot.watched = watched;
  }
}

/** It ends early when the tab comes back into view. */
function pause() {
  const { promise, resolve } = Promise.withResolvers();
  setTimeout(resolve, REFRESH_MS);
  document.onvisibilitychange = resolve;
  return promise;
}

/** If the focused element is replaced, its successor takes the focus and the selection, or else the heading does. */
function keepingFocus(change) {
  const before = document.activeElement;
  const { selectionStart, selectionEnd, selectionDirection } = before;
  change();
  if (before.isConnected) return;
  const successor = before.id && document.getElementById(before.id);
  if (!successor) return main.querySelector("h1")?.focus();
  successor.focus({ preventScroll: true });
  if (selectionStart != null) successor.setSelectionRange(selectionStart, selectionEnd, selectionDirection);
}

addEventListener("hashchange", visit);
visit();
