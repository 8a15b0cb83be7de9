// Commands for the user's shell. They name the store that is served, and never hold the API key.

import { server } from "./api.js";
import { fill, html } from "./dom.js";

const ON_THE_STORE =
  /^fitserve (add|canary|forecast|models|outcomes|promote|prune|rollback|shadow|train|update)\b(?!.*--models)/;

export const quoted = (text) => (/^[\w:/.@-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

const withStore = (text) => `${text} --models ${quoted(server.store)}`;

/** Text to copy. The clipboard is closed to pages on plain HTTP beyond localhost, so there the button selects it. */
export function command(text) {
  const code = html("code", text);
  const button = html("button.quiet", { type: "button", "aria-live": "polite" }, "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      fill(button, "Copied");
    } catch {
      getSelection().selectAllChildren(code);
      fill(button, "Selected");
    }
    setTimeout(() => fill(button, "Copy"), 1500);
  });
  return html("div.command", html("pre", code), button);
}

/** A command on the store that is served, such as fitserve("rollback houses"). */
export const fitserve = (words) => command(withStore(`fitserve ${words}`));

/** The same under a heading that says what it is for, and any `caution`. */
export const step = (purpose, words, caution) => html("div.field", html("h3", purpose), caution, fitserve(words));

export const curl = (url, body, headers = {}) =>
  [
    `curl ${quoted(url)}`,
    server.needs_key && '-H "Authorization: Bearer $FITSERVE_API_KEY"',
    ...Object.entries(headers).map(([name, value]) => `-H ${quoted(`${name}: ${value}`)}`),
    body && `${body.includes("\n") ? "--data-binary" : "-d"} ${quoted(body)}`,
  ]
    .filter(Boolean)
    .join(" ");

/** One of the gateway's messages, with its `commands` set as code. */
export const message = (text) =>
  text
    .split(/`((?:fitserve|Content-Type|Authorization)[^`]*)`/)
    .map((part, at) => (at % 2 ? html("code", ON_THE_STORE.test(part) ? withStore(part) : part) : part));
