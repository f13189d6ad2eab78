import { get, post } from "../parts/api.js";
import { ask, notify } from "../parts/dialogs.js";
import { fill, html } from "../parts/dom.js";
import { count, percent } from "../parts/format.js";
import { badge, button, card, empty, heading, pageHeading, quiet, row, stack, table, title } from "../parts/widgets.js";

const MATCHES_SHOWN = 50;
const TONES = { serving: "good", tightened: "warning", stopped: "bad" };
const WORDS = new Intl.Segmenter("zh", { granularity: "word" });

export function similar(refresh) {
  const report = stack();
  return {
    content: [pageHeading("Similar", "Answers served for another wording, and how often that was wrong."), report],
    isLive: true,
    load: () => get("cache/similar", { recent: MATCHES_SHOWN }),
    draw: (evidence) => fill(report, evidence.on ? [tiers(evidence), matches(evidence.recent, refresh)] : switchedOff()),
  };
}

const switchedOff = () => card(empty(
  "Only exact requests match",
  "To see what other wordings would save, without serving any, add this to the configuration.",
  "cache:\n  match: fuzzy\n  similar: {shadow: true}",
));

const tiers = (evidence) => evidence.tiers.length > 0 && card(
  title("Tiers"),
  table("Tiers", evidence.tiers, [
    ["Model", (tier) => tier.model],
    ["Tier", (tier) => tier.tier],
    ["State", (tier) => badge(tier.state, TONES[tier.state])],
    ["Served", (tier) => count(tier.served.hits), "number"],
    ["Held back", (tier) => count(tier.held_back.hits), "number"],
    ["Marked wrong", (tier) => count(tier.reported_wrong), "number"],
    ["Audited", (tier) => count(tier.audits.audited), "number"],
    ["Audited error rate", (tier) => percent(tier.audits.share), "number"],
    ["At most", (tier) => percent(tier.audits.audited ? tier.audits.bound : null), "number"],
  ]),
  quiet(evidence.judge
    ? `The model “${evidence.judge.model}” audits these hits. “At most” bounds the true error rate with 95% confidence.`
    : "No judge audits these hits. Set cache.judge and cache.similar.audit to measure the error rate."),
);

const matches = (recent, refresh) => card(recent.length
  ? [title("Latest matches"), recent.map((each) => match(each, refresh))]
  : empty("No similar hits yet", "When a question matches another wording, the two show here side by side."));

function match(found, refresh) {
  const report = () => ask("Mark this match as wrong?",
    [pair(found), quiet(`They will never match again for ${found.tenant}. This cannot be undone.`)], "Mark as wrong",
    async () => {
      await post("cache/feedback", { request_id: found.request_id });
      notify("The match is removed.");
      await refresh();
    });
  let verdict = badge("held back");
  if (found.removed) verdict = badge("removed", "bad");
  else if (found.request_id) verdict = button("Wrong", found.request_id, report, "danger");
  return html("article", { class: "item" },
    heading(row(badge(found.tier, "accent"), quiet(`${found.score.toFixed(3)} · ${found.tenant} · ${found.model}`)), verdict),
    pair(found));
}

const pair = ({ asked, cached }) => html("div", { class: "pair" }, side("Asked", asked, cached), side("Cached", cached, asked));

/** Marks the words that the other wording lacks. */
function side(label, text, other) {
  const shared = new Set([...WORDS.segment(other.toLowerCase())].map((each) => each.segment));
  const parts = [...WORDS.segment(text)].map(({ segment, isWordLike }) =>
    (isWordLike && !shared.has(segment.toLowerCase()) ? html("mark", {}, segment) : segment));
  return html("div", {}, quiet(label), html("p", { class: "prose" }, parts));
}
