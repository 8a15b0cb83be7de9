// Swagger UI, with the key that the console was given.

import "./theme.js";
import { apiKey, get } from "./api.js";
import { fill, html } from "./dom.js";
import { withKey } from "./key.js";
import { failure } from "./parts.js";

const main = document.querySelector("main");

try {
  const spec = await withKey(main, () => get("openapi.json"));
  const domNode = html("div");
  fill(main, domNode);
  const ui = SwaggerUIBundle({
    domNode,
    spec: { ...spec, servers: [{ url: new URL(".", location).href.slice(0, -1) }] },
    tryItOutEnabled: true,
    defaultModelsExpandDepth: 0,
    validatorUrl: null, // or it would send the document's address to swagger.io
    onComplete: () => apiKey.get() && ui.preauthorizeApiKey("api_key", apiKey.get()),
  });
} catch (error) {
  fill(main, failure(error));
}
