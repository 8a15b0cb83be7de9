// The trade between precision and recall: what another threshold would have done on the held-out rows.

import { bars } from "../charts/bars.js";
import { fill, html } from "../dom.js";
import { figure, percent } from "../format.js";
import { panel } from "../parts.js";
import { leadingRows } from "../scores.js";

export function thresholdPanel(thresholds, card) {
  const { positive, threshold = 0.5 } = card.target;
  const again = card.kind === "imported" ? "add it again" : "train again";
  const inUse = thresholds.findIndex((each) => each.probability === threshold);
  const slider = html("input", { type: "range", max: thresholds.length - 1, value: inUse, "aria-label": "Threshold" });
  const caption = html("span.step");
  const outcome = html("div.field");

  function show() {
    const { probability, found, missed, false_alarms } = thresholds[slider.value];
    const isInUse = probability === threshold;
    const rows = [
      { label: "Found", value: found },
      { label: "Missed", value: missed, tone: "second" },
      { label: "False alarms", value: false_alarms, tone: "faint" },
    ];
    const labelled = found + false_alarms;
    slider.ariaValueText = caption.textContent = `${figure(probability)}${isInUse ? ", in use" : ""}`;
    fill(
      outcome,
      bars(rows, Math.max(found + missed, false_alarms)),
      html(
        "p.muted",
        labelled ? `The precision is ${percent(found / labelled)}. ` : "No row gets this label. ",
        !isInUse && [`To use it, ${again} with `, html("code.unbroken", `--threshold ${probability}`), "."],
      ),
    );
  }

  slider.addEventListener("input", show);
  show();
  return panel(
    "Threshold",
    [
      "The probability from which a row is labelled ",
      html("b", positive),
      `. A lower one finds more among the ${leadingRows(card)}, and raises more false alarms.`,
    ],
    html("div.slider", slider, caption),
    outcome,
  );
}
