// A forecast's next steps for one series, which is chosen from a list where that is public, and typed where it is not.

import { get, post } from "../api.js";
import { forecastChart } from "../charts/forecast.js";
import { step } from "../commands.js";
import { fill, html } from "../dom.js";
import { onceLoaded } from "../failures.js";
import { listed, plural } from "../format.js";
import { callout, panel } from "../parts.js";
import { textBox, withUnit } from "./fields.js";

const NO_HISTORY = { times: [], values: [] };

/** The key of the series that each model last showed. Each update is a new release, which must not lose the choice. */
const chosenKeys = new Map();

export function forecastPanel({ name, serving, card }) {
  const { forecast, target, columns } = card;
  const { series = [], time, clock, horizon, public: shown = "nothing" } = forecast;
  const times = [time, clock?.column].filter(Boolean);
  const drawing = html("div.field.forecast", { role: "status" });

  function show(key, index) {
    chosenKeys.set(name, key);
    const record = Object.fromEntries(series.map((column, at) => [column, key[at]]));
    const load = () =>
      Promise.all([
        post(`forecast/${name}?version=${serving}`, JSON.stringify([record])),
        shown === "history" ? get(`models/${name}/series/${index}`) : NO_HISTORY,
      ]);
    fill(drawing, onceLoaded(load, draw));
  }

  function draw([{ rows, predictions, notices = [] }, history]) {
    const ahead = predictions.map((each, at) => ({ ...each, time: times.map((name) => rows[at][name]).join(" ") }));
    return [
      notices.some(({ field }) => series.includes(field)) &&
        callout("warning", "This series is unknown, so it gets what is typical of the others."),
      html("p.muted", `From ${ahead[0].time} to ${ahead.at(-1).time}, by version ${serving}.`),
      forecastChart(history, ahead, { target: withUnit(target.name, card), time }),
    ];
  }

  function chooser({ keys }) {
    const isChosen = (key) => JSON.stringify(key) === JSON.stringify(chosenKeys.get(name));
    const first = Math.max(0, keys.findIndex(isChosen));
    show(keys[first], first);
    const onchange = ({ target: { selectedIndex } }) => show(keys[selectedIndex], selectedIndex);
    const options = keys.map((key, at) => html("option", { selected: at === first }, key.join(" · ")));
    return series.length > 0 && html("label.inline", listed(series), html("select", { onchange }, options));
  }

  function keyForm() {
    const chosen = chosenKeys.get(name);
    const boxes = series.map((_, at) => textBox({ value: chosen?.[at] ?? "" }));
    if (chosen) show(chosen);
    function onsubmit(event) {
      event.preventDefault();
      show(boxes.map((box) => box.value));
    }
    const fields = series.map((column, at) => html("label.inline", column, boxes[at]));
    return html("form.slider", { onsubmit }, fields, html("button", "Draw"));
  }

  const known = columns.map((column) => column.name).filter((each) => ![...series, ...times].includes(each));
  const hidden = { nothing: [...series, target.name], keys: [target.name], history: [] }[shown];
  const about = [
    `The next ${plural(horizon, "step")}${known.length ? `, with ${listed(known)} unknown` : ""}.`,
    hidden.length > 0 && ` Its ${shown === "nothing" ? "series and history are" : "history is"} private. `,
    hidden.length > 0 && ["Train with ", html("code", hidden.map((each) => `--public ${each}`).join(" ")), " to show."],
  ];
  const choice = shown === "nothing" ? keyForm() : onceLoaded(() => get(`models/${name}/series`), chooser);
  const future = known.length ? " --future FUTURE.csv" : "";
  const commands = [
    step("Write the forecast of every series", `forecast ${name}${future} --out FORECAST.csv`),
    step("Add the latest rows to its history", `update ${name} LATEST.csv`),
  ];
  return panel("Forecast", about, choice, drawing, html("div.halves", commands));
}
