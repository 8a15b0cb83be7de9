// Asking for the API key. It is kept for this tab only.

import { apiKey, get, noticingHang, server } from "./api.js";
import { fill, html } from "./dom.js";

let asking = null; // the open form's promise, which each page that needs the key waits for
let isServerKnown = false;

/** The result of `load`, after asking in `place` for a key that is missing or no longer right. */
export async function withKey(place, load, { onHang, onAsk }) {
  const learn = async (path) => Object.assign(server, await noticingHang(get(path), onHang));
  for (let wasRefused = false; ; wasRefused = true) {
    try {
      if (!isServerKnown) await learn("console/server.json");
      if (wasRefused || (server.needs_key && !apiKey.get())) {
        onAsk?.();
        await (asking ??= ask(place));
      }
      if (!isServerKnown) await learn("paths.json");
      isServerKnown = true;
      return await noticingHang(load(), onHang);
    } catch (error) {
      isServerKnown = false; // it may come back with another key or store
      if (error.status !== 401) throw error;
      apiKey.forget();
    }
  }
}

function ask(place) {
  const { promise, resolve } = Promise.withResolvers();
  const input = html("input", { id: "key", type: "password", required: true, "aria-describedby": "key-remark" });
  const remark = html("p.remark.error", { id: "key-remark", role: "alert" });
  const button = html("button.primary", "Open");

  async function onsubmit(event) {
    event.preventDefault();
    const key = input.value.trim();
    if (/[^ -~]/.test(key)) return fill(remark, "A key has only ASCII characters.");
    apiKey.set(key);
    fill(remark);
    fill(button, "Checking…").disabled = true;
    try {
      await noticingHang(get("models"), (error) => fill(remark, `${error.message}.`));
      asking = null;
      resolve();
    } catch (error) {
      apiKey.forget();
      fill(remark, error.status === 401 ? "That is not this gateway's key." : error.message);
      fill(button, "Open").disabled = false;
      input.select();
    }
  }

  fill(
    place,
    html(
      "form.panel.key-form",
      { onsubmit },
      html("h1", "This gateway has a key"),
      html(
        "p.muted",
        "Enter the value of ",
        html("code", "FITSERVE_API_KEY"),
        ". It is kept until you close this tab.",
      ),
      html("div.field", html("label", { for: "key" }, "API key"), input, remark),
      button,
    ),
  );
  input.focus();
  return promise;
}
