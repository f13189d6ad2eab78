import { get, post } from "../parts/api.js";
import { ask, notify } from "../parts/dialogs.js";
import { fill, html } from "../parts/dom.js";
import { count, counted, duration, percent } from "../parts/format.js";
import { badge, button, card, empty, heading, pageHeading, quiet, row, stack, table, title } from "../parts/widgets.js";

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
    content: [pageHeading("Upstreams", "The health of each model's targets, and its canary."), list],
    isLive: true,
    load: () => get("routing"),
    draw({ models }) {
      const cards = Object.entries(models).map(([name, model]) => modelCard(name, model, refresh));
      fill(list, cards.length ? cards : card(empty("No models", "Name one under models in the configuration.")));
    },
  };
}

function modelCard(name, model, refresh) {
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
  Object.entries(seconds).map(([kind, each]) => `${duration(each)} ${kind}`).join(", ") || "–";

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
