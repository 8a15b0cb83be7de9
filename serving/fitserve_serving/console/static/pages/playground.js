// Trying a model: a form made from its card, the prediction with its explanation, and the same call as code.

import { post } from "../api.js";
import { message } from "../commands.js";
import { fill, html } from "../dom.js";
import { callout, panel } from "../parts.js";
import { filePanel } from "../playground/file.js";
import { forecastPanel } from "../playground/forecast.js";
import { InputForm } from "../playground/form.js";
import { exactIntegers, prediction } from "../playground/prediction.js";
import { reasons } from "../playground/reasons.js";
import { Snippets } from "../playground/snippets.js";
import { takesColumns } from "../targets.js";

const invitation = () => html("p.muted", "Fill in the form, then press Predict.");

export function playground(model) {
  const { name, card } = model;
  const form = new InputForm(model, html("button.primary", "Predict"));
  const snippets = new Snippets(name);
  const status = html("div", { role: "status" });
  const answer = html("div.answer", { role: "status" }, invitation());
  const why = html("div.field.reasons");
  const results = html(
    "div.stack",
    panel("Prediction", null, status, answer),
    takesColumns(card) && panel("Reasons", "Each column's contribution, as a Shapley value. They are not causes.", why),
    panel("The same call", null, snippets.element),
  );
  let turn = 0; // counts changes of input, so that a late reply can tell that it is outdated

  /** From now on, what is shown or still on its way belongs to another input. */
  function outdate(reason) {
    const isShown = Boolean(answer.querySelector(".result"));
    results.classList.toggle("stale", isShown);
    if (answer.querySelector(".waiting")) fill(answer, invitation());
    if (isShown && status.textContent !== reason) fill(status, callout("accent", reason));
    snippets.show(form.read().body);
    return ++turn;
  }

  function show(...content) {
    results.classList.remove("stale");
    fill(status);
    fill(answer, content);
    fill(why);
  }

  async function predict() {
    const own = outdate("Predicting…");
    if (!answer.querySelector(".result")) fill(answer, html("p.muted.waiting", "Predicting…"));
    const body = form.body();
    if (body === null) return show(callout("bad", "Correct the marked field, then predict again."));
    try {
      const reply = await post(
        `predict/${name}`,
        body,
        card.kind === "imported" && !card.target ? exactIntegers : undefined,
      );
      if (own !== turn) return;
      const notices = reply.notices ?? [];
      const elsewhere = form.mark(notices, "notice");
      show(
        prediction(model, reply, form.rows),
        notices.length > 0 && callout("warning", "Some input is missing or unusual, so trust this less."),
        elsewhere.map((notice) => callout("warning", `${notice.field} ${notice.message}`)),
      );
      if (takesColumns(card)) explain(body, reply.version, own);
    } catch (error) {
      if (own !== turn) return;
      form.mark(error.details ?? [], "error");
      show(callout("bad", message(error.message)));
    }
  }

  async function explain(body, version, own) {
    const failed = (error) => html("p.muted", message(error.message));
    const explained = (reply) => reasons(reply, card);
    const content = await post(`explain/${name}?version=${version}`, body).then(explained, failed);
    if (own === turn) fill(why, content);
  }

  form.element.addEventListener("submit", async () => {
    const predicting = predict();
    const own = turn;
    await predicting;
    if (own !== turn) return; // the user has gone on typing
    const faulty = form.element.querySelector("[aria-invalid]");
    (faulty ?? answer).scrollIntoView({ block: "nearest" });
    faulty?.focus();
  });
  form.element.addEventListener("input", () => outdate("The input has changed. Press Predict for its answer."));
  if (model.example !== null) predict();
  else snippets.show(form.read().body);

  // A table of images names their files, which the gateway does not have.
  const files = !card.tensor_reading?.pixels && filePanel(model);
  return [
    card.forecast && forecastPanel(model),
    html("div.playground", panel("Input", form.about, form.element), results, files),
  ];
}
