import { get } from "../parts/api.js";
import { show } from "../parts/dialogs.js";
import { fill } from "../parts/dom.js";
import { count, duration, money, time } from "../parts/format.js";
import { stageLegend, strip, waterfall } from "../parts/waterfall.js";
import { badge, button, card, choice, code, empty, facts, pageHeading, quiet, row, table } from "../parts/widgets.js";

const NOTHING = {
  all: ["No requests yet", "Each model call shows here as it ends, without its prompt."],
  upstream: ["No call has gone upstream", "Misses and bypasses show here, however many hits come between them."],
  failed: ["No call has failed", "Errors and refusals show here, however many good calls come after them."],
};

export function requests(refresh) {
  const kind = choice("Show", [["all", "All"], ["upstream", "Upstream"], ["failed", "Failed"]], refresh);
  const list = card();
  return {
    content: [pageHeading("Requests", "The latest calls, and where each spent its time.", kind), list],
    isLive: true,
    load: () => get("live/requests", { kind: kind.value }),
    draw: ({ requests: calls }) => fill(list, calls.length ? listing(calls) : empty(...NOTHING[kind.value])),
  };
}

function listing(calls) {
  // The slowest few fill their line, or one of them would squash all the others.
  const long = calls.map((call) => call.seconds).sort((a, b) => b - a)[Math.floor(calls.length / 20)];
  return [
    stageLegend(),
    table("Requests", calls, [
      ["Time", (call) => time(call.arrived)],
      ["Tenant", (call) => call.tenant || "–"],
      ["Model", (call) => [call.model || "–", call.errand && quiet(`for the ${call.errand}`)]],
      ["Outcome", (call) => [outcome(call), call.count > 1 && ` ×${count(call.count)}`]],
      ["Upstream", (call) => (call.outcome !== "hit" && call.upstream) || "–"],
      ["Took", (call) => duration(call.seconds), "number"],
      ["Stages", (call) => strip(call, Math.max(long, call.seconds)), "wide"],
      ["Actions", (call) => button("Details", call.request_id, () => details(call)), "actions"],
    ]),
  ];
}

function outcome(call) {
  if (call.has_failed) return badge(call.status < 400 ? "broke off" : `failed · ${call.status}`, "bad");
  if (call.has_left) return badge("caller left", "warning");
  const name = call.outcome === "collapsed" ? "shared" : call.outcome;
  return badge(call.detail ? `${name} · ${call.detail}` : name, call.outcome === "hit" ? "accent" : "");
}

function details(call) {
  const { input, output, is_estimated: isEstimated } = call.tokens;
  show(
    `Request ${call.request_id}`,
    row(outcome(call), quiet(`${time(call.arrived)} · ${call.api}${call.is_stream ? ", streamed" : ""}`)),
    call.count > 1 && quiet(`This is the last of ${count(call.count)} like hits.`),
    waterfall(call),
    facts({
      Tenant: call.tenant,
      Key: call.key_id,
      Model: call.model,
      "Answered by": [call.upstream, call.upstream_model].filter(Boolean).join(" · "),
      Status: call.status,
      Took: duration(call.seconds),
      "First token": call.first_token_seconds && duration(call.first_token_seconds),
      "In the gateway": duration(call.own_seconds),
      Tokens: input + output && `${isEstimated ? "about " : ""}${count(input)} in, ${count(output)} out`,
      Cost: call.cost === null ? "No price is known" : money(call.cost),
      Saved: call.saved_tokens && `${money(call.saved_cost)}, ${duration(call.saved_seconds)}`,
      Trace: call.trace_id && code(call.trace_id),
    }),
  );
}
