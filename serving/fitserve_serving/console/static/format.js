// Numbers and names as the console writes them.

const spell = (value, options) => value.toLocaleString("en", options).replace("-", "−");

/** Whole digits are never rounded away; a fraction is cut to `digits` significant ones. */
export function figure(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (!Number.isFinite(value)) return String(value);
  if (size >= 1e12 || (size && size < 1e-4)) return value.toExponential(Math.min(digits - 1, 2)).replaceAll("-", "−");
  return spell(value || 0, size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

/** Short enough for an axis. */
export function compact(value) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size && size < 1e-3)) return value.toExponential().replaceAll("-", "−");
  return spell(value || 0, { notation: size >= 1e4 ? "compact" : "standard", maximumSignificantDigits: 6 });
}

export const percent = (share, decimals = 0) => spell(share, { style: "percent", maximumFractionDigits: decimals });

export const plural = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

export const milliseconds = (value) => (value == null ? "–" : `${figure(value, 2)} ms`);

export const moment = (iso) => new Date(iso).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

export const tensorType = ({ dtype, shape }) =>
  `${dtype} ${shape ? `[${shape.map((size) => size ?? "?").join(", ")}]` : "of any shape"}`;

export const METRICS = { loss: "Loss", rmse: "RMSE", log_loss: "Log loss" };
