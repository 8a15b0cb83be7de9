// Swagger UI, with the key that the console was given.

import "./theme.js";
import { MADE_UP, apiKey, get } from "./api.js";
import { curl } from "./commands.js";
import { fill, html } from "./dom.js";
import { withKey } from "./key.js";
import { RETRY_MS, failure } from "./failures.js";

const main = document.querySelector("main");

/** Swagger UI's own curl box would print the key. */
const curlWithoutKey = {
  wrapComponents: {
    curl:
      (_, { React }) =>
      ({ request }) => {
        const { url, headers, body } = request.toJS();
        const shown = Object.entries(headers).filter(([name]) => name.toLowerCase() !== "authorization");
        const text = curl(url, body, Object.fromEntries(shown));
        const element = React.createElement;
        return element(
          "div",
          { className: "curl-command" },
          element("h4", null, "Curl"),
          element("pre", { className: "curl microlight" }, text),
        );
      },
  },
};

/** Swagger UI's Logout drops only its own copy of the key. After the reload, the page asks for the key again. */
function logout() {
  apiKey.forget();
  location.reload();
}
const logoutForgetsKey = { statePlugins: { auth: { wrapActions: { logout: () => logout } } } };

function show(spec) {
  const domNode = html("div");
  fill(main, domNode);
  const ui = SwaggerUIBundle({
    domNode,
    spec: { ...spec, servers: [{ url: new URL(".", location).href.slice(0, -1) }] },
    plugins: [curlWithoutKey, logoutForgetsKey],
    requestInterceptor: (request) => ({ ...request, headers: { ...request.headers, ...MADE_UP } }),
    showMutatedRequest: false,
    tryItOutEnabled: true,
    defaultModelsExpandDepth: 0,
    validatorUrl: null, // or it would send the document's address to swagger.io
    onComplete: () => apiKey.get() && ui.preauthorizeApiKey("api_key", apiKey.get()),
  });
}

async function open() {
  const showFailure = (error) => fill(main, failure(error));
  try {
    show(await withKey(main, () => get("openapi.json"), { onHang: showFailure }));
  } catch (error) {
    showFailure(error);
    setTimeout(open, RETRY_MS);
  }
}

open();
