// A model's input as a form. What was typed is kept, so the playground and the network page share one input.

import { fill, html } from "../dom.js";
import { fieldsOf } from "./fields.js";

const drafts = new Map();

export class InputForm {
  #fields;
  #join;

  /** `actions` stand beside the button that brings the example back. */
  constructor(model, ...actions) {
    const { fields, join } = fieldsOf(model);
    const key = JSON.stringify([model.name, model.card.inputs]);
    this.#fields = fields.map((field, at) => ({ ...field, id: `field-${at}`, remark: html("p.remark") }));
    this.#join = join;
    this.#set(drafts.get(key));

    const remember = () =>
      drafts.set(
        key,
        fields.map((field) => field.control.value),
      );
    const restore = () => {
      this.#set();
      drafts.delete(key);
      this.element.requestSubmit();
    };
    this.element = html(
      "form.inputs",
      { novalidate: true, oninput: remember, onsubmit: (event) => event.preventDefault() },
      html("div.fields", this.#fields.map(labelled)),
      html("div.actions", actions, html("button.quiet", { type: "button", onclick: restore }, "Back to the example")),
    );
  }

  /** The request's JSON text, or null after marking the fields that cannot be read. */
  body() {
    const faults = [];
    const texts = this.#fields.map((field) => {
      try {
        return field.json();
      } catch (error) {
        faults.push({ field: field.name, message: error.message });
      }
    });
    this.mark(faults, "error");
    return faults.length ? null : this.#join(texts);
  }

  /** Show each detail at its field, as an "error" or a "notice". Returns those that name no field. */
  mark(details, tone) {
    const owner = ({ field: name }) =>
      this.#fields.find((field) => field.name === name) ??
      this.#fields.find((field) => name?.startsWith(`${field.name}[`));
    for (const field of this.#fields) {
      const detail = details.find((each) => owner(each) === field);
      const place = detail?.field.slice(field.name.length);
      fill(field.remark, place && `At ${place}: `, detail?.message).className = `remark ${tone}`;
      field.control.ariaInvalid = detail && tone === "error" ? "true" : null;
    }
    return details.filter((detail) => !owner(detail));
  }

  #set(values) {
    for (const [at, { control, example }] of this.#fields.entries()) control.value = values?.[at] ?? example ?? "";
  }
}

function labelled({ id, name, hint, control, remark, suggestions }) {
  control.id = id;
  remark.id = `${id}-remark`;
  control.setAttribute("aria-describedby", `${id}-hint ${id}-remark`);
  if (suggestions) control.setAttribute("list", `${id}-suggestions`);
  return html(
    "div.field",
    { class: control.matches("textarea") && "wide" },
    html("div.spread", html("label", { for: id }, name), html("span.hint", { id: `${id}-hint` }, hint)),
    control,
    suggestions &&
      html(
        "datalist",
        { id: `${id}-suggestions` },
        suggestions.map((value) => html("option", { value })),
      ),
    remark,
  );
}
