// From values to pixels. A scale is a function with `ticks`, and with `label`, which writes one.

import { compact, tickLabels } from "../format.js";

function scale(position, [low, high], [start, end], ticks) {
  const place = (value) =>
    start + ((end - start) * (position(value) - position(low))) / (position(high) - position(low));
  return Object.assign(place, { ticks, label: tickLabels(ticks) });
}

/** About `count` round ticks. With `widen`, the scale ends on ticks. */
export function linear([low, high], pixels, count, widen = false) {
  if (low === high) [low, high] = [low - (Math.abs(low) || 1), high + (Math.abs(high) || 1)];
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => rough <= 1.42 * factor * power) ?? 10);
  const [first, last] = widen
    ? [Math.floor(low / step), Math.ceil(high / step)]
    : [Math.ceil(low / step), Math.floor(high / step)];
  const ticks = Array.from({ length: last - first + 1 }, (_, at) => Number(((first + at) * step).toPrecision(15)));
  return scale((value) => value, widen ? [ticks[0], ticks.at(-1)] : [low, high], pixels, ticks);
}

/** For positive values. It ends on powers of ten. */
export function logarithmic([low, high], pixels, count) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const stride = Math.ceil((last - first) / count);
  const ticks = Array.from({ length: Math.floor((last - first) / stride) + 1 }, (_, at) =>
    Number(`1e${first + at * stride}`),
  );
  return scale(Math.log10, [10 ** first, 10 ** last], pixels, ticks);
}

const DAY_MS = 86_400_000;

export const days = (date) => Date.parse(date) / DAY_MS;

/** For ascending ISO dates, as `days` counts them. Some of the dates are its ticks. */
export function calendar(dates, pixels, count) {
  const [first, last] = [days(dates[0]), days(dates.at(-1))];
  const room = (last - first) / 40 || 1;
  const ticks = dates.filter((_, at) => at % Math.ceil(dates.length / count) === 0).map(days);
  const label = (tick) => new Date(tick * DAY_MS).toISOString().slice(0, 10);
  return Object.assign(
    scale((value) => value, [first - room, last + room], pixels, ticks),
    { label },
  );
}

/** `inner` from `low` to `high`. A `far` value beyond them is not to scale: it stands `room` pixels past that end. */
export function broken(inner, [low, high], far, room) {
  const step = Math.sign(inner(high) - inner(low)) * room;
  const place = (value) => (value < low ? inner(low) - step : value > high ? inner(high) + step : inner(value));
  const label = (tick) => (far.includes(tick) ? compact(tick, 3) : inner.label(tick));
  return Object.assign(place, { ticks: [...inner.ticks, ...far].sort((one, other) => one - other), label });
}

export const extent = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
