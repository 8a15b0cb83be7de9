// The playground's call as curl, Python and the gRPC script. None of them holds the API key itself.

import { server } from "../api.js";
import { fill, html } from "../dom.js";
import { command } from "../parts.js";

const USUAL_GRPC_PORT = 8500;
const PYTHON_WORDS = { true: "True", false: "False", null: "None" };

const grpcAddress = `${location.hostname}:${server.grpc_port || USUAL_GRPC_PORT}`;
const hasTls = location.protocol === "https:" && server.grpc_port > 0;

const quoted = (text) => (/^[\w:/.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const asPython = (json) => json.replace(/"(?:[^"\\]|\\.)*"|true|false|null/g, (token) => PYTHON_WORDS[token] ?? token);

const WRITERS = {
  curl: (name, body) =>
    [
      `curl ${quoted(new URL(`predict/${name}`, location).href)}`,
      ...(server.needs_key ? ['-H "Authorization: Bearer $FITSERVE_API_KEY"'] : []),
      `-d ${quoted(body)}`,
    ].join(" "),
  Python: (name, body) =>
    [
      "from fitserve import Client",
      "",
      `with Client("${grpcAddress}"${hasTls ? ", tls=True" : ""}) as client:`,
      `    answer = client.predict("${name}", ${asPython(body)})`,
      "print(answer.predictions)",
    ].join("\n"),
  "gRPC script": (name, body) =>
    `python client/predict.py ${name} --server ${quoted(grpcAddress)}${hasTls ? " --tls" : ""} ${quoted(body)}`,
};

let chosen = "curl";

export class Snippets {
  #name;
  #body = null;
  #place = html("div.field");

  constructor(name) {
    this.#name = name;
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
    this.element = html("div.field", choices, this.#place);
    this.show(null);
  }

  show(body) {
    this.#body = body;
    if (body === null) return fill(this.#place, html("p.muted", "It appears here after the first prediction."));
    const remarks = [
      !server.grpc_port && `This gateway has no gRPC port of its own; ${USUAL_GRPC_PORT} is TF Serving's usual one.`,
      server.needs_key && "The client reads the key from FITSERVE_API_KEY.",
    ];
    const hints = remarks.filter((remark) => remark && chosen !== "curl").map((remark) => html("p.hint", remark));
    fill(this.#place, command(WRITERS[chosen](this.#name, body)), hints);
  }
}
