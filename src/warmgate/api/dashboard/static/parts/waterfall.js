// Where the time of one call went.

import { html } from "./dom.js";
import { duration } from "./format.js";
import { legend, track } from "./widgets.js";

const STAGES = {
  cache: ["orange", "Cache"],
  similar: ["sand", "Similar search"],
  documents: ["brown", "Documents"],
  schema: ["violet", "Schema"],
  peer: ["navy", "Another node"],
  queue: ["grey", "Queue"],
  attempt: ["blue", "Upstream"],
  reply: ["teal", "Reply"],
};

const hasFailed = (stage) => stage.name === "attempt" && !(stage.status >= 200 && stage.status < 400);

/** A call that was answered at once has no stages of its own. */
const stagesOf = (call) =>
  call.stages.length ? call.stages : [{ name: call.outcome === "hit" ? "cache" : "reply", start: 0, end: call.seconds }];

function bar(stage, seconds) {
  const colour = hasFailed(stage) ? "red" : STAGES[stage.name][0];
  return seconds ? [colour, stage.start / seconds, stage.end / seconds] : [colour, 0, 0];
}

function nameOf(stage) {
  if (stage.name !== "attempt") return STAGES[stage.name][1];
  return `${stage.upstream} · ${stage.status || "no reply"}`;
}

export const stageLegend = () => legend([...Object.values(STAGES), ["red", "Failed attempt"]]);

/** All stages on one line, which stands for `seconds`. */
export const strip = (call, seconds) => track(...stagesOf(call).map((stage) => bar(stage, seconds)));

export const waterfall = (call) =>
  html("div", { class: "waterfall" },
    stagesOf(call).map((stage) => [
      html("span", {}, nameOf(stage)),
      track(bar(stage, call.seconds)),
      html("span", { class: "number" }, duration(stage.end - stage.start)),
    ]),
    html("span"),
    html("div", { class: "scale" }, [0, 0.5, 1].map((part) => html("span", {}, duration(call.seconds * part)))));
