// Numbers as people read them. A missing one is a dash.

const orDash = (format) => (value) => (value == null || Number.isNaN(value) ? "–" : format(value));
const rounded = (value) => Number(value.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 8 });

export const count = orDash((value) => value.toLocaleString("en", value >= 1e6 ? { notation: "compact" } : {}));
export const compact = orDash((value) => value.toLocaleString("en", { notation: "compact" }));
export const counted = (value, one, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`;
export const percent = orDash((share) => `${Number((share * 100).toFixed(share < 0.01 ? 2 : 1))}%`);

export const money = orDash((dollars) => {
  const digits = dollars && dollars < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return dollars.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
});

export const DURATIONS = [[172_800, 86_400, "d"], [7200, 3600, "h"], [120, 60, "min"], [1, 1, "s"], [1e-3, 1e-3, "ms"], [0, 1e-6, "µs"]];

export const duration = orDash((seconds) => {
  if (seconds <= 0) return "0 s";
  const [, size, unit] = DURATIONS.find(([least]) => seconds >= least);
  return `${rounded(seconds / size)} ${unit}`;
});

export const size = orDash((bytes) => {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 4);
  return `${rounded(bytes / 1024 ** power)} ${["B", "KB", "MB", "GB", "TB"][power]}`;
});

export const time = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
export const minute = (seconds) => time(seconds).slice(0, 5);
export const date = orDash((seconds) => new Date(seconds * 1000).toLocaleDateString("en-GB", { dateStyle: "medium" }));
