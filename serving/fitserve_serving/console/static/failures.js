// What stands in for content that could not be loaded, until it can.

import { noticingHang } from "./api.js";
import { message } from "./commands.js";
import { fill, html } from "./dom.js";
import { empty } from "./parts.js";

export const RETRY_MS = 3000;

export function failure(error) {
  if (!error.status) return empty(error.message, "This page comes back by itself when it does.");
  const title = error.status === 404 ? "Not found" : "This cannot be shown";
  return empty(title, message(error.message), html("a", { href: "./#/", id: "home" }, "See all models"));
}

/** A place that shows what `draw` makes of the result of `load`, which is tried for as long as the place is shown. */
export function onceLoaded(load, draw) {
  const place = html("div.stack", { "aria-busy": "true" }, html("p.muted.waiting", "Loading…"));
  function failed(error) {
    setTimeout(() => place.isConnected && attempt(), RETRY_MS);
    return failure(error);
  }
  async function attempt() {
    const loading = noticingHang(load(), (error) => fill(place, failure(error)));
    fill(place, await loading.then(draw, failed)).removeAttribute("aria-busy");
  }
  attempt();
  return place;
}
