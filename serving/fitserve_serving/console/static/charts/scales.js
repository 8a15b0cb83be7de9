// From values to pixels. A scale is a function with `ticks`, and with `label`, which writes one.

import { compact, distinctly, tickLabels } from "../format.js";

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

/** A log scale that allows zero and negative values, since it turns linear within `logFrom` of zero. */
export function symmetricLog([low, high], pixels, count, logFrom) {
  const [first, last] = [Math.floor(Math.log10(logFrom)), Math.floor(Math.log10(Math.max(-low, high)))];
  const ticksAt = (mantissas, stride) =>
    Array.from({ length: Math.floor((last - first) / stride) + 1 }, (_, at) => last - at * stride)
      .flatMap((power) => mantissas.map((mantissa) => Number(`${mantissa}e${power}`)))
      .filter((size) => size >= 2 * logFrom)
      .flatMap((size) => [-size, size])
      .concat(0)
      .filter((tick) => tick >= low && tick <= high)
      .sort((one, other) => one - other);
  const decades = ticksAt([1], 1).length;
  const ticks = decades <= count / 2 ? ticksAt([1, 2, 5], 1) : ticksAt([1], Math.ceil(decades / (count + 3)));
  return scale((value) => Math.asinh(value / logFrom), [low, high], pixels, ticks);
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

export const BREAK_WIDTH = 10;
const FAR_SHARE = 0.24;
const LEAST_TICK_GAP = 18;

/**
 * A scale with an axis break on each side of the `near` range that has some of the `values`. `inner(pixels, count)`
 * makes the scale of that range. Past a break, a coarser linear scale runs to that end of `reach`.
 * The result also has its `domain`, and the pixel at which each of its `breaks` begins.
 */
export function broken(inner, { near, reach, values }, [start, end], count) {
  const [low, high] = near;
  const isBroken = [values.some((value) => value < low), values.some((value) => value > high)];
  const [room, gap] = [FAR_SHARE * (end - start), Math.sign(end - start) * BREAK_WIDTH];
  const middle = inner([start + room * isBroken[0], end - room * isBroken[1]], count);

  function place(value) {
    if (value >= low && value <= high) return middle(value);
    const [side, outwards] = value > high ? [1, 1] : [0, -1];
    const share = (value - near[side]) / (reach[side] - near[side]);
    return middle(near[side]) + outwards * (2 * gap + share * (room - 2 * gap));
  }

  const domain = near.map((edge, side) => (isBroken[side] ? reach[side] : edge));
  const outermostFirst = [...domain, ...values]
    .filter((value) => value < low || value > high)
    .sort((one, other) => Math.abs(other - low) - Math.abs(one - low));
  const far = [];
  for (const value of outermostFirst) {
    if (far.every((tick) => Math.abs(place(tick) - place(value)) >= LEAST_TICK_GAP)) far.push(value);
  }
  const writeFar = distinctly([...near, ...far], { write: compact, least: 3 });
  return Object.assign(place, {
    domain,
    ticks: [...middle.ticks, ...far].sort((one, other) => one - other),
    label: (tick) => (far.includes(tick) ? writeFar(tick) : middle.label(tick)),
    breaks: [middle(low) - gap, middle(high) + gap]
      .filter((_, side) => isBroken[side])
      .map((at) => at - BREAK_WIDTH / 2),
  });
}

export const extent = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
