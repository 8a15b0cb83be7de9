// Numbers and names as the console writes them.

const spell = (value, options) => (value || 0).toLocaleString("en", options).replace("-", "−");
const withExponent = (value, digits) => Number(value.toPrecision(digits)).toExponential().replaceAll("-", "−");

/** Whole digits are never rounded away; a fraction is cut to `digits` significant ones. */
export function figure(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (!Number.isFinite(value)) return String(value);
  if (size >= 1e15 || (size && size < 1e-4)) return withExponent(value, digits);
  return spell(value, size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

/** Short enough for an axis. Many digits are easier to read in full than as 1.000002M. */
export function compact(value, digits) {
  const size = Math.abs(value);
  if (size >= 1e15 || (size && size < 1e-3)) return withExponent(value, digits);
  const notation = size >= 1e4 && digits <= 4 ? "compact" : "standard";
  return spell(value, { notation, maximumSignificantDigits: digits, useGrouping: "min2" });
}

/** A way to write `values` that stand side by side: with the fewest digits at which different ones look different. */
export function distinctly(values, { write = figure, least = 4, most = 15 } = {}) {
  const kinds = (digits) => new Set(values.map((value) => write(value, digits))).size;
  const wanted = kinds(most);
  let digits = least;
  while (kinds(digits) < wanted) digits++;
  return (value) => write(value, digits);
}

/** Ticks are round numbers, so none is rounded further. */
export function tickLabels(ticks) {
  let digits = 1;
  while (digits < 15 && ticks.some((tick) => Number(tick.toPrecision(digits)) !== tick)) digits++;
  return (tick) => compact(tick, digits);
}

const asPercent = (share, decimals) => spell(share, { style: "percent", maximumFractionDigits: decimals });

/** A way to write shares that keeps them apart from each other, from none and from all. */
export const percents = (shares, decimals = 1) =>
  distinctly([0, 1, ...shares], { write: asPercent, least: decimals, most: 4 });

export const percent = (share, decimals = 0) => percents([share], decimals)(share);

/** For a column of numbers: each with the decimals that give `typical` three digits. `options` are Intl's. */
export function inColumn(typical, options) {
  const decimals = Math.min(Math.max(0, 2 - Math.floor(Math.log10(typical || 1))), 20);
  return (value) => spell(value, { minimumFractionDigits: decimals, maximumFractionDigits: decimals, ...options });
}

export const plural = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

export const milliseconds = (value) => (value == null ? "–" : `${figure(value, 2)} ms`);

export const moment = (iso) => new Date(iso).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** Like `shorten`, but if one of the `others` begins alike, it keeps the part in which they differ. */
export function shortenApart(text, others, most) {
  const firstDifference = (other) => text.split("").findIndex((letter, at) => letter !== other[at]);
  const shared = Math.max(...others.map((other) => (other === text ? 0 : firstDifference(other))));
  const head = Math.floor(most / 4);
  const tail = most - head - 1;
  if (text.length <= most || shared < most - head) return shorten(text, most);
  const from = Math.min(shared - Math.floor(tail / 3), text.length - tail);
  return `${text.slice(0, head)}…${shorten(text.slice(from), tail)}`;
}

const UNITS_PER_DAY = { day: 1, hour: 24, minute: 1440, second: 86_400 };

/** A number of days as [amount, unit], in the largest unit that gives a whole amount or one of at least 3. */
function inUnit(days) {
  const amounts = Object.entries(UNITS_PER_DAY).map(([unit, count]) => [Number((days * count).toPrecision(6)), unit]);
  return amounts.find(([amount]) => Number.isInteger(amount) || amount >= 3) ?? amounts.at(-1);
}

/** A length of time in days, or a range of them, as "1 hour", "2 to 5 days" or "30 minutes to 2 hours". */
export function duration(start, end = start) {
  const [[least, firstUnit], [most, unit]] = [inUnit(start), inUnit(end)];
  if (start === end) return plural(most, unit);
  return `${firstUnit === unit ? figure(least) : plural(least, firstUnit)} to ${plural(most, unit)}`;
}

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const sentence = (text) => capitalised(text).replace(/(?<![.?!])$/, ".");

export const listed = (items) => new Intl.ListFormat("en-GB").format(items);

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const tensorType = ({ dtype, shape }) =>
  `${dtype} ${shape ? `[${shape.map((size) => size ?? "?").join(", ")}]` : "of any shape"}`;

export const METRICS = { loss: "Loss", rmse: "RMSE", mae: "MAE", rmsle: "RMSLE", log_loss: "Log loss" };

export const USES = { random: "new rows", time: "later rows", group: "new subjects", known: "known subjects" };

export const errorName = ({ metric, split }) => (split ? `${METRICS[metric]} on ${USES[split]}` : METRICS[metric]);
