import { get, Refusal, send } from "../parts/api.js";
import { fill, html } from "../parts/dom.js";
import { chunksOf } from "../parts/events.js";
import { duration } from "../parts/format.js";
import { badge, button, card, empty, facts, field, form, heading, pageHeading, row, stack, title } from "../parts/widgets.js";

export function playground() {
  let running = null;
  const names = html("datalist", { id: "models" });
  const model = html("input", { name: "model", list: "models", required: true, autocomplete: "off" });
  const stop = Object.assign(button("Stop", null, () => running.abort()), { disabled: true });
  const result = card(empty("No answer yet", "Send a message twice to see a miss, and then a hit."));
  const asking = form({ class: "card", onkeydown: sendOnControlEnter }, submit,
    html("div", { class: "fields" },
      field("Model", model),
      field("Caller's key", html("input", { name: "key", type: "password", autocomplete: "off", placeholder: "if the gateway has keys" })),
      field("Cache", html("select", { name: "control" },
        html("option", { value: "" }, "Use it"),
        html("option", { value: "no-cache" }, "Ask again"),
        html("option", { value: "no-store" }, "Leave it out")))),
    field("System prompt", html("textarea", { name: "system", rows: 2 })),
    field("Message", html("textarea", { name: "message", rows: 6, required: true, placeholder: "Ctrl+Enter sends it" })),
    row(html("button", { class: "primary" }, "Send"), stop),
    names);

  async function submit(fields) {
    running?.abort();
    const call = (running = new AbortController());
    stop.disabled = false;
    await converse(fields, result, call.signal);
    if (call === running) stop.disabled = true;
  }

  return {
    content: [
      pageHeading("Playground", "A real call, which is cached, limited and charged like any other."),
      html("div", { class: "columns" }, asking, result),
    ],
    load: () => get("live/models"),
    draw({ models }) {
      const whole = models.filter((name) => !name.includes("*"));
      fill(names, whole.map((value) => html("option", { value })));
      model.value ||= whole[0] ?? "";
    },
    leave: () => running?.abort(),
  };
}

function sendOnControlEnter(event) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
}

async function converse({ model, key, control, system, message = "" }, result, signal) {
  const state = html("span", { role: "status" }, badge("waiting"));
  const [answer, outcome] = [html("p", { class: "prose" }), stack()];
  result.replaceChildren(heading(title("Answer"), state), answer, outcome);
  const messages = [...(system ? [{ role: "system", content: system }] : []), { role: "user", content: message }];
  const began = performance.now();
  const elapsed = () => duration((performance.now() - began) / 1000);
  try {
    const headers = control ? { "cache-control": control } : {};
    const reply = await send("/v1/chat/completions", { key, body: { model, messages, stream: true }, headers, signal });
    fill(state, cacheBadge(reply.headers.get("cache-status") ?? ""));
    let firstToken = null;
    for await (const chunk of chunksOf(reply)) {
      const text = chunk.choices?.[0]?.delta?.content;
      if (!text) continue;
      firstToken ??= elapsed();
      answer.append(text);
    }
    fill(outcome, html("div", { class: "item" }, facts({
      "First token": firstToken,
      Took: elapsed(),
      Upstream: reply.headers.get("x-warmgate-upstream"),
      Request: reply.headers.get("x-warmgate-request-id"),
    })));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    fill(state, signal.aborted ? badge("stopped") : badge("failed", "bad"));
    const advice = error.status === 401 ? " Give a caller's key; the admin key calls no model." : "";
    if (!signal.aborted) fill(outcome, html("p", { class: "problem", role: "alert" }, error.message + advice));
  }
}

function cacheBadge(status) {
  const outcome = /; (hit)\b|fwd=(\w+)/.exec(status)?.slice(1).find(Boolean) ?? "answered";
  const detail = /detail=([\w-]+)/.exec(status)?.[1];
  return badge(detail ? `${outcome} · ${detail}` : outcome, outcome === "hit" ? "accent" : "");
}
