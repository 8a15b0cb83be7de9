// The banner that says that the page's figures are no longer fresh.

import { fill } from "./dom.js";
import { callout } from "./parts.js";

const banner = document.querySelector("#outage");
let lastHeard = null;

export const outage = {
  begin(reason) {
    const age = lastHeard ? ` What you see is from ${lastHeard.toLocaleTimeString("en-GB")}.` : "";
    const text = `${reason}.${age}`;
    // A screen reader would read out each new copy.
    if (banner.textContent !== text) fill(banner, callout("warning", text));
  },

  end() {
    lastHeard = new Date();
    fill(banner);
  },
};
