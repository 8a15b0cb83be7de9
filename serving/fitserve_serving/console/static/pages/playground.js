// Trying a model: a form made from its card, the answer, and the same call as code.

import { post } from "../api.js";
import { fill, html } from "../dom.js";
import { callout, message, panel } from "../parts.js";
import { csvPanel } from "../playground/csv.js";
import { InputForm } from "../playground/form.js";
import { parseReply, prediction } from "../playground/prediction.js";
import { Snippets } from "../playground/snippets.js";

export function playground(model) {
  const form = new InputForm(model, html("button.primary", "Predict"));
  const answer = html("div.answer", { role: "status" }, html("p.muted", "Fill in the form, then press Predict."));
  const snippets = new Snippets(model.name);
  let calls = 0;

  async function predict() {
    const own = ++calls;
    const show = (...content) => fill(answer, content).classList.remove("stale");
    const body = form.body();
    if (body === null) return show(callout("bad", "Correct the marked field, then predict again."));
    snippets.show(body);
    try {
      const reply = parseReply(await (await post(`predict/${model.name}`, body)).text(), model.card);
      if (own !== calls) return;
      const notices = reply.notices ?? [];
      const elsewhere = form.mark(notices, "notice");
      show(
        prediction(model, reply),
        notices.length > 0 && callout("warning", "Some input is unlike the training data, so trust this less."),
        elsewhere.map((notice) => callout("warning", `${notice.field} ${notice.message}`)),
      );
    } catch (error) {
      if (own !== calls) return;
      form.mark(error.details ?? [], "error");
      show(callout("bad", message(error.message)));
    }
  }

  form.element.addEventListener("submit", async () => {
    await predict();
    (form.element.querySelector("[aria-invalid]") ?? answer).scrollIntoView({ block: "nearest" });
    form.element.querySelector("[aria-invalid]")?.focus();
  });
  form.element.addEventListener("input", () => answer.classList.add("stale"));
  if (model.example !== null) predict();

  const about = model.card.kind === "table" ? "An empty field is a missing value." : null;
  return html(
    "div.playground",
    panel("Input", about, form.element),
    html("div.stack", panel("Prediction", null, answer), panel("The same call", null, snippets.element)),
    csvPanel(model),
  );
}
