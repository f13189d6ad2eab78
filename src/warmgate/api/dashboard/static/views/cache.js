import { get, post } from "../parts/api.js";
import { ask, attempt, notify } from "../parts/dialogs.js";
import { fill, html } from "../parts/dom.js";
import { count, counted, duration, size } from "../parts/format.js";
import { badge, button, card, code, empty, field, figures, form, pageHeading, quiet, stack, table } from "../parts/widgets.js";

const ENTRIES_SHOWN = 100;

export function cache(refresh) {
  let selection = {};
  const [summary, list] = [stack(), stack()];
  const filters = form({ class: "fields" }, select,
    field("Tenant", html("input", { name: "tenant", placeholder: "any, or team-*" })),
    field("Model", html("input", { name: "model", placeholder: "any, or gpt-*" })),
    field("Key", html("input", { name: "key", placeholder: "x-warmgate-cache-key", pattern: "\\s*[0-9a-fA-F]{64}\\s*", title: "64 hexadecimal digits" })),
    html("button", {}, "Filter"),
    button("Purge these", null, purgeSelected, "danger"));

  function select(fields) {
    selection = fields;
    refresh();
  }

  function purgeSelected() {
    if (!filters.reportValidity()) return;
    filters.requestSubmit(); // what is typed counts, even if it was not yet applied
    const parts = Object.entries(selection).map(([name, value]) => `${name} ${value}`);
    purge(parts.length ? `Purge every entry with ${parts.join(" and ")}?` : "Purge the whole cache?", selection);
  }

  const purge = (question, chosen) => ask(question, quiet("The next such call goes upstream. This cannot be undone."), "Purge", async () => {
    const { purged } = await post("cache/purge", chosen);
    notify(`Purged ${counted(purged, "entry", "entries")}.`);
    await refresh();
  });

  const pin = ({ key, pinned }) => attempt(async () => {
    await post("cache/pin", { key, pinned: !pinned });
    await refresh();
  });

  const actions = (entry) => [
    button(entry.pinned ? "Unpin" : "Pin", `pin ${entry.key}`, () => pin(entry)),
    button("Purge", `purge ${entry.key}`, () => purge("Purge this entry?", { key: entry.key }), "danger"),
  ];

  return {
    content: [pageHeading("Cache", "What is stored. Prompts and answers are not shown."), summary, card(filters, list)],
    load: () => Promise.all([get("cache/stats"), post("cache/list", { ...selection, limit: ENTRIES_SHOWN })]),
    draw([stats, { entries }]) {
      fill(summary, headline(stats));
      fill(list, entries.length ? listing(entries, actions) : nothing(selection));
    },
  };
}

const headline = ({ memory, disk, shared }) => figures(
  ["Entries in memory", count(memory.entries), `${count(memory.pinned)} pinned`],
  ["Memory", size(memory.used_bytes), `of ${size(memory.max_bytes)}`],
  ["Evicted", count(memory.evictions), `${count(memory.expirations)} expired`],
  shared ? ["Hits in Valkey", count(shared.hits), shared.state] : diskFigure(disk),
);

const diskFigure = (disk) => (disk
  ? ["Disk", size(disk.bytes), disk.state === "ok" ? `of ${size(disk.budget)}` : `${disk.state} ${disk.reason}`]
  : ["Disk", "Off", "cache.persist is false"]);

const nothing = (selection) => (Object.keys(selection).length
  ? empty("No entry matches", "Names must match in full. Use * for any text, as in gpt-*.")
  : empty("The cache is empty", "Answers that end well are stored here. To fill it ahead of time:", "warmgate cache warm requests.jsonl"));

const listing = (entries, actions) => [
  table("Entries", entries, [
    ["Key", (entry) => code(entry.key.slice(0, 12))],
    ["Tenant", (entry) => entry.tenant],
    ["Model", (entry) => entry.model],
    ["Kept in", (entry) => [entry.tier, " ", entry.pinned && badge("pinned", "accent")]],
    ["Size", (entry) => size(entry.bytes), "number"],
    ["Tokens", (entry) => count(entry.tokens), "number"],
    ["Expires in", (entry) => (entry.expires_in > 0 ? duration(entry.expires_in) : "stale"), "number"],
    ["Actions", actions, "actions"],
  ]),
  entries.length === ENTRIES_SHOWN && quiet(`Only ${ENTRIES_SHOWN} entries are shown. A purge takes all that match.`),
];
