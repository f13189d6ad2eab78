import { get } from "../parts/api.js";
import { Chart } from "../parts/chart.js";
import { fill, html } from "../parts/dom.js";
import { compact, count, counted, duration, money, percent } from "../parts/format.js";
import { durations, linear, logarithmic, shares, whole } from "../parts/scales.js";
import { card, choice, empty, figures, pageHeading, quiet, stack, title, track } from "../parts/widgets.js";

const OUTCOMES = [
  ["hit", "Hit", "orange"],
  ["collapsed", "Shared", "sand"],
  ["miss", "Miss", "blue"],
  ["bypass", "Bypass", "grey"],
  ["failed", "Failed", "red"],
];
const LATENCIES = [
  ["upstream", "p95", "Upstream p95", "navy"],
  ["upstream", "p50", "Upstream p50", "blue"],
  ["first_token", "p50", "First token p50", "teal"],
  ["hit", "p50", "Hit p50", "orange"],
];
const TIERS = { exact: "orange", disk: "brown", normalized: "sand", fuzzy: "teal", semantic: "violet", judged: "navy" };
const BYPASSES = {
  sampled: "Sampled, with no seed",
  stateful: "Uses a provider's state",
  "live-tools": "Uses live tools",
  "no-cache": "Sent no-cache",
  "no-store": "Sent no-store",
  disabled: "Cache is off",
};

export function overview(refresh) {
  const period = choice("Period", [["5m", "5 min"], ["1h", "1 hour"], ["24h", "24 hours"]], refresh);
  const charts = {
    traffic: new Chart("Traffic", { bars: true, scale: whole, format: count, tick: compact }),
    tiers: new Chart("Hit rate by tier", { bars: true, scale: shares, format: percent }),
    latency: new Chart("Latency", { scale: logarithmic, format: duration }),
    time: new Chart("Time saved", { scale: durations, format: duration }),
    money: new Chart("Money saved", { scale: linear, format: money }),
  };
  const [summary, reasons] = [stack(), card()];
  const grid = html("div", { class: "columns", hidden: true }, Object.values(charts).map((each) => each.element), reasons);
  return {
    content: [pageHeading("Overview", "Where time and money go.", period), summary, grid],
    isLive: true,
    load: () => get("live/traffic", { window: period.value }),
    draw(traffic) {
      grid.hidden = !traffic.total.calls;
      fill(summary, traffic.total.calls ? headline(traffic.total) : noTraffic());
      fill(reasons, title("Why calls went upstream"), upstreamReasons(traffic.total));
      plot(charts, traffic);
    },
  };
}

const noTraffic = () => card(empty(
  "No calls in this period",
  ["Point a client at the gateway, or try the ", html("a", { href: "#playground" }, "playground"), ". Charts begin anew at a restart."],
  `OPENAI_BASE_URL=${new URL("../v1", location.href)}`,
));

const headline = ({ calls, outcomes, seconds, saved, cost, unpriced }) => figures(
  ["Calls", count(calls), `${count(outcomes.failed)} failed`],
  ["Hit rate", percent(outcomes.hit / calls), counted(outcomes.hit, "hit")],
  ["Median hit", duration(seconds.hit?.p50), `p99 ${duration(seconds.hit?.p99)}`],
  ["Median upstream call", duration(seconds.upstream?.p50), `p99 ${duration(seconds.upstream?.p99)}`],
  ["Time saved", duration(saved.seconds), `${counted(saved.tokens, "token")} saved`],
  unpriced && !cost && !saved.cost
    ? ["Money saved", "–", "Set prices to see it"]
    : ["Money saved", money(saved.cost), `${money(cost)} spent${unpriced ? `, ${count(unpriced)} unpriced` : ""}`],
);

function plot(charts, { step, points, total }) {
  const times = points.map((point) => point.at);
  const series = (name, colour, read) => ({ name, colour, values: points.map(read), overall: read(total) });
  function running(name, colour, read) {
    let sum = 0;
    return { name, colour, values: points.map((point) => (sum += read(point))), overall: read(total) };
  }
  const tiers = [...new Set([...Object.keys(TIERS), ...Object.keys(total.tiers)])]
    .filter((tier) => tier === "exact" || total.tiers[tier]);

  charts.traffic.show(times, OUTCOMES.map(([outcome, name, colour]) =>
    series(name, colour, (sums) => sums.outcomes[outcome])), `calls per ${duration(step)}`);
  charts.tiers.show(times, tiers.map((tier) =>
    series(tier, TIERS[tier] ?? "grey", (sums) => (sums.tiers[tier] ?? 0) / sums.calls)), "share of all calls");
  charts.latency.show(times, LATENCIES.map(([kind, quantile, name, colour]) =>
    series(name, colour, (sums) => sums.seconds[kind]?.[quantile])), "log scale");
  charts.time.show(times, [running("Waiting avoided", "orange", (sums) => sums.saved.seconds)], "running total");
  charts.money.show(times, [
    running("Saved", "orange", (sums) => sums.saved.cost),
    running("Spent", "blue", (sums) => sums.cost),
  ], "running total");
}

function upstreamReasons({ outcomes, bypasses }) {
  const reasons = Object.entries(bypasses).map(([reason, calls]) => [BYPASSES[reason] ?? reason, calls, "grey"]);
  const ranked = [["Not cached yet", outcomes.miss, "blue"], ...reasons].filter(([, calls]) => calls).sort((a, b) => b[1] - a[1]);
  if (!ranked.length) return quiet("No call was answered by an upstream in this period.");
  return ranked.map(([name, calls, colour]) => html("div", {},
    html("div", { class: "heading" }, html("span", {}, name), html("span", { class: "quiet" }, count(calls))),
    track([colour, 0, calls / (outcomes.miss + outcomes.bypass)])));
}
