import { get, post } from "../parts/api.js";
import { ask, notify } from "../parts/dialogs.js";
import { fill, html } from "../parts/dom.js";
import { count, counted, duration, percent } from "../parts/format.js";
import { badge, button, card, heading, legend, pageHeading, quiet, row, stack, table, title, track } from "../parts/widgets.js";

const STATES = {
  ready: ["ready", "good"],
  ramping: ["recovering", "warning"],
  full: ["full", "warning"],
  cooling: ["rate limited", "warning"],
  "half-open": ["on trial", "warning"],
  open: ["breaker open", "bad"],
  unhealthy: ["unhealthy", "bad"],
  frozen: ["frozen", "bad"],
};

export function upstreams(refresh) {
  const list = stack();
  return {
    content: [pageHeading("Upstreams", "The health of each upstream, and each model's targets and canary."), list],
    isLive: true,
    load: () => Promise.all([get("live/traffic"), get("routing")]),
    draw: ([traffic, { models }]) =>
      fill(list, health(traffic), Object.entries(models).map(([name, model]) => modelCard(name, model, refresh))),
  };
}

function health({ points, total }) {
  const names = Object.keys(total.upstreams).sort();
  if (!names.length) return card(title("Last 5 minutes"), quiet("No call has gone to an upstream."));
  const steps = (name) => points.flatMap(({ upstreams: seen }, at) => {
    if (!Object.hasOwn(seen, name)) return [];
    const { attempts, failed } = seen[name];
    const colour = failed === attempts ? "red" : failed ? "sand" : "teal";
    return [[colour, at / points.length, (at + 0.8) / points.length]];
  });
  return card(
    heading(title("Last 5 minutes"), legend([["teal", "No failure"], ["sand", "Some failed"], ["red", "All failed"]])),
    table("Health", names, [
      ["Upstream", (name) => name],
      ["Attempts", (name) => count(total.upstreams[name].attempts), "number"],
      ["Failed", (name) => percent(total.upstreams[name].failed / total.upstreams[name].attempts), "number"],
      ["Oldest to newest", (name) => track(...steps(name)), "timeline"],
    ]),
  );
}

/** A model's only target, of which there is nothing to tell yet. */
const isDirect = ({ targets: [first, ...others], canary: trial, shadow }) =>
  !trial && !shadow && !others.length && first?.state === "ready" && !first.calls && !first.in_flight;

function modelCard(name, model, refresh) {
  if (isDirect(model)) return card(heading(title(name), quiet(`Goes to ${model.targets[0].upstream}`)));
  const counts = [counted(model.retries, "retry", "retries"), counted(model.hedges, "hedge"), `${count(model.refused)} refused`];
  return card(
    heading(row(title(name), badge(model.strategy)), quiet([`${count(model.waiting)} waiting`, ...counts].join(" · "))),
    targets(`Targets of ${name}`, model.targets),
    model.canary && canary(name, model.canary, refresh),
    model.shadow && html("div", { class: "item" },
      heading(html("h3", {}, "Shadow"), quiet(`${count(model.shadow.skipped)} skipped`)),
      sides(`Shadow of ${name}`, [[model.shadow.upstream, model.shadow.recent]])),
  );
}

const byKind = (seconds) =>
  Object.entries(seconds).sort().map(([kind, each]) => `${duration(each)} ${kind}`).join(", ") || "–";

const targets = (label, items) => table(label, items, [
  ["Upstream", (target) => target.upstream],
  ["Model", (target) => target.model ?? "as asked"],
  ["State", (target) => [
    badge(...(STATES[target.state] ?? [target.state])),
    target.back_in > 0 && quiet(`back in ${duration(Math.ceil(target.back_in))}`),
  ]],
  ["In flight", (target) => count(target.in_flight), "number"],
  ["Calls", (target) => count(target.calls), "number"],
  ["Errors", (target) => count(target.errors), "number"],
  ["First content, p95", (target) => byKind(target.p95_seconds), "number wide"],
]);

const sides = (label, items) => table(label, items, [
  ["Side", ([name]) => name],
  ["Recent calls", ([, side]) => count(side.calls), "number"],
  ["Failed", ([, side]) => percent(side.errors / side.calls), "number"],
  ["First content, median", ([, side]) => byKind(side.median_seconds), "number wide"],
]);

function canary(model, trial, refresh) {
  const [action, verb, effect, done] = trial.rolled_back
    ? ["resume", "Resume", `It takes ${percent(trial.share)} of conversations again.`, "The canary is running."]
    : ["rollback", "Roll back", "It gets no more calls, and its cached answers go.", "The canary is rolled back."];
  const change = () => ask(`${verb} the canary of ${model}?`, quiet(effect), verb, async () => {
    await post("routing/canary", { model, action });
    notify(done);
    await refresh();
  });
  const state = trial.rolled_back ? badge("rolled back", "bad") : badge(`${percent(trial.share)} of conversations`, "good");
  return html("div", { class: "item" },
    heading(row(html("h3", {}, "Canary"), state), button(verb, `canary ${model}`, change)),
    trial.rolled_back && quiet(`Stopped because ${trial.rolled_back}.`),
    targets(`Canary targets of ${model}`, trial.targets),
    sides(`Canary of ${model}`, [["Canary", trial.recent], ["Baseline", trial.baseline]]));
}
