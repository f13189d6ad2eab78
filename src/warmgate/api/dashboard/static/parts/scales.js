// A scale has round `ticks`, and `at`, which places a value between 0 and 1.

import { DURATIONS } from "./format.js";

export function linear(values, finest = 0) {
  const most = Math.max(...values, 0) || 1;
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = Math.max([1, 2, 5, 10].find((each) => each * power * 4 >= most) * power, finest);
  const steps = Math.ceil(most / step - 1e-9);
  return { ticks: Array.from({ length: steps + 1 }, (_, at) => at * step), at: (value) => value / (steps * step) };
}

export const whole = (values) => linear(values, 1);

export const shares = () => ({ ticks: [0, 0.25, 0.5, 0.75, 1], at: (share) => share });

/** Its ticks are round in the unit that they are shown in. */
export function durations(values) {
  const most = Math.max(...values, 0) || 1;
  const [, unit] = DURATIONS.find(([least]) => most >= least);
  const scale = linear([most / unit]);
  return { ticks: scale.ticks.map((tick) => tick * unit), at: (value) => scale.at(value / unit) };
}

/** For a hit's microseconds beside a model's seconds. */
export function logarithmic(values) {
  const powers = (values.length ? values : [0.01, 1]).map(Math.log10);
  const low = Math.floor(Math.min(...powers));
  const span = Math.max(Math.ceil(Math.max(...powers)) - low, 1);
  return {
    ticks: Array.from({ length: span + 1 }, (_, at) => Number(`1e${low + at}`)),
    at: (value) => (Math.log10(value) - low) / span,
  };
}
