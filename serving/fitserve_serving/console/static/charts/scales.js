// From values to pixels. A scale is a function with `ticks`.

function scale(position, [low, high], [start, end], ticks) {
  const place = (value) =>
    start + ((end - start) * (position(value) - position(low))) / (position(high) - position(low));
  return Object.assign(place, { ticks });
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
  const ticks = Array.from({ length: last - first + 1 }, (_, at) => Number(((first + at) * step).toPrecision(12)));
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

export const extent = (values) =>
  values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
