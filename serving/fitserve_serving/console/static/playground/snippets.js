// The playground's call as curl, Python and the gRPC script. None of them holds the API key itself.

import { server } from "../api.js";
import { command, curl, quoted } from "../commands.js";
import { fill, html } from "../dom.js";

const PYTHON_WORDS = { true: "True", false: "False", null: "None" };
const LONGEST_BODY = 20_000;
const BODY_FILE = "request.json";
const PYTHON_READING = `json.loads(Path("${BODY_FILE}").read_bytes())`;

/** It is the gateway's own port, which a proxy's TLS in front of this page does not cover. */
const grpcAddress = () => `${location.hostname}:${server.grpc_port}`;

const asPython = (json) => json.replace(/"(?:[^"\\]|\\.)*"|true|false|null/g, (token) => PYTHON_WORDS[token] ?? token);

/** Without a `body`, the call reads it from BODY_FILE. */
const WRITERS = {
  curl: (name, body) => curl(new URL(`predict/${name}`, location).href, body ?? `@${BODY_FILE}`),
  Python: (name, body) =>
    [
      ...(body ? [] : ["import json", "from pathlib import Path", ""]),
      "from fitserve import Client",
      "",
      `with Client("${grpcAddress()}"${server.has_tls ? ", tls=True" : ""}) as client:`,
      `    answer = client.predict("${name}", ${body ? asPython(body) : PYTHON_READING})`,
      "print(answer.predictions)",
    ].join("\n"),
  "gRPC script": (name, body) =>
    `python client/predict.py ${name} --server ${quoted(grpcAddress())}${server.has_tls ? " --tls" : ""} ` +
    (body ? quoted(body) : `- < ${BODY_FILE}`),
};

let chosen = "curl";

export class Snippets {
  #name;
  #body = null;
  #saved = null;
  #place = html("div.field");

  constructor(name) {
    this.#name = name;
    if (!server.grpc_port) chosen = "curl";
    const choice = (language) => {
      const onchange = () => {
        chosen = language;
        this.show(this.#body);
      };
      return html(
        "label",
        html("input", { type: "radio", name: "language", checked: language === chosen, onchange }),
        language,
      );
    };
    const choices = html(
      "div.segments",
      { role: "radiogroup", "aria-label": "Language" },
      Object.keys(WRITERS).map(choice),
    );
    this.element = html("div.field", server.grpc_port > 0 && choices, this.#place);
    this.show(null);
  }

  show(body) {
    this.#body = body;
    URL.revokeObjectURL(this.#saved);
    if (body === null) return fill(this.#place, html("p.muted", "It appears here once every field can be read."));
    // A shell refuses a very long argument.
    const isLong = body.length > LONGEST_BODY;
    if (isLong) this.#saved = URL.createObjectURL(new Blob([body]));
    fill(
      this.#place,
      command(WRITERS[chosen](this.#name, isLong ? null : body)),
      isLong && html("a.button", { href: this.#saved, download: BODY_FILE }, `Download ${BODY_FILE}`),
      server.needs_key && chosen !== "curl" && html("p.hint", "The client reads the key from FITSERVE_API_KEY."),
    );
  }
}
