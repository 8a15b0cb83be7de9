// Showing the page that the address names, and keeping it fresh.
//
// A page is {title, load, parts}. A part is {watch, draw}, and is drawn again only when what it watches
// in the loaded data changes, so a form keeps what was typed while the figures around it move.

import "./theme.js";
import { fill, html } from "./dom.js";
import { withKey } from "./key.js";
import { modelPage } from "./pages/model.js";
import { overviewPage } from "./pages/overview.js";
import { callout, failure } from "./parts.js";

const REFRESH_MS = 3000;
const main = document.querySelector("main");
const outage = document.querySelector("#outage");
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
  while (own === visits) {
    const loaded = await withKey(main, page.load).then(
      (data) => ({ data }),
      (error) => ({ error }),
    );
    if (own !== visits) return;
    show(slots, loaded);
    do await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    while (document.hidden);
  }
}

function show(slots, { data, error }) {
  const isShown = slots[0].element.isConnected;
  const isOutage = error && isShown && error.status !== 404;
  if (!isOutage) fill(outage);
  else if (!outage.firstChild) fill(outage, callout("warning", `${error.message}. These figures may be out of date.`));
  if (isOutage) return;
  keepingFocus(() => {
    if (error) return fill(main, failure(error));
    if (!isShown)
      fill(
        main,
        slots.map((slot) => slot.element),
      );
    for (const slot of slots) {
      const watched = JSON.stringify(slot.part.watch(data));
      if (watched !== slot.watched) fill(slot.element, slot.part.draw(data));
      slot.watched = watched;
    }
  });
}

/** If the focused element is replaced, its successor takes the focus, or else the page's heading. */
function keepingFocus(change) {
  const before = document.activeElement;
  change();
  if (before.isConnected) return;
  const successor = before.id && document.getElementById(before.id);
  (successor || main.querySelector("h1"))?.focus({ preventScroll: Boolean(successor) });
}

addEventListener("hashchange", visit);
visit();
