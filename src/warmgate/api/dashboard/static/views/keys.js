import { get, post } from "../parts/api.js";
import { ask, notify, show } from "../parts/dialogs.js";
import { fill, html } from "../parts/dom.js";
import { count, money } from "../parts/format.js";
import { badge, button, card, code, empty, field, pageHeading, quiet, stack, table, title, track } from "../parts/widgets.js";

const TONES = { active: "good", expired: "warning", revoked: "bad" };
const LIMITS = { rpm: "calls/min", tpm: "tokens/min", concurrency: "at once" };
const NEARLY_SPENT = 0.9;

const nameOf = (key) => key.name || key.id;
const inUtc = (moment) => (moment ? `${moment.slice(0, 16).replace("T", " ")} UTC` : "–");

export function keys(refresh) {
  const list = stack();
  let isOpen = false;

  const create = () => ask("New key", [isOpen && quiet("Once there is a key, every caller needs one."), keyFields()], "Create",
    async (fields) => reveal(await post("keys", termsOf(fields))));

  const rotate = (key) => ask(`Rotate ${nameOf(key)}?`, quiet("It gets a new secret, and the old one stops working."), "Rotate",
    async () => reveal(await post(`keys/${encodeURIComponent(key.id)}/rotate`)));

  const revoke = (key) => ask(`Revoke ${nameOf(key)}?`, quiet("It stops working. This cannot be undone."), "Revoke", async () => {
    await post(`keys/${encodeURIComponent(key.id)}/revoke`);
    notify("The key is revoked.");
    await refresh();
  });

  function reveal(key) {
    show(`The secret of ${nameOf(key)}`, html("pre", { class: "secret" }, key.key),
      quiet("Copy it now. Only its hash is stored, so it is not shown again."),
      navigator.clipboard && button("Copy", null, (event) => copy(key.key, event.target)));
    refresh();
  }

  function actions(key) {
    if (key.source !== "stored") return quiet("in the configuration");
    return key.status !== "revoked" && [
      button("Rotate", `rotate ${key.id}`, () => rotate(key)),
      button("Revoke", `revoke ${key.id}`, () => revoke(key), "danger"),
    ];
  }

  return {
    content: [pageHeading("Keys", "Who may call, and how much.", button("New key", null, create, "primary")), list],
    isLive: true,
    load: () => get("keys"),
    draw(access) {
      isOpen = !access.keys.length;
      fill(list, card(isOpen ? noKeys() : keyTable(access.keys, actions)), tenantTable(access.tenants));
    },
  };
}

const copy = (text, control) => navigator.clipboard.writeText(text).then(
  () => fill(control, "Copied"),
  () => fill(control, "Select it and copy it by hand"),
);

const noKeys = () => empty("No keys yet", "Give each person or program a key, with its own models, limits and budget.");

const TERMS = [
  ["Models", (terms) => terms.models?.join(", ") ?? "all"],
  ["Limits", (terms) => limitsOf(terms)],
  ["Budget", (terms) => budgetOf(terms)],
  ["Expires", (terms) => inUtc(terms.expires)],
];

const keyTable = (items, actions) => table("Keys", items, [
  ["Name", (key) => [nameOf(key), key.hint && quiet(code(key.hint))]],
  ["Tenant", (key) => key.tenant],
  ["State", (key) => badge(key.status, TONES[key.status])],
  ...TERMS,
  ["Actions", actions, "actions"],
]);

const tenantTable = (tenants) => tenants.length > 0 &&
  card(title("Tenants"), table("Tenants", tenants, [["Name", (tenant) => tenant.name], ...TERMS]));

const limitsOf = (terms) =>
  Object.entries(LIMITS).filter(([name]) => terms[name]).map(([name, unit]) => `${count(terms[name])} ${unit}`).join(", ") || "–";

function budgetOf({ budget, budget_per: period, spent }) {
  if (budget == null) return "–";
  const share = budget ? Math.min(spent / budget, 1) : 1;
  const bars = share ? [[share >= NEARLY_SPENT ? "red" : "blue", 0, share]] : [];
  return [`${money(spent)} of ${money(budget)} a ${period}`, track(...bars)];
}

function keyFields() {
  const input = (label, name, more) => field(label, html("input", { name, autocomplete: "off", ...more }));
  const limit = (label, name) => input(label, name, { type: "number", min: 1, placeholder: "no limit" });
  return html("div", { class: "fields" },
    input("Name", "name"),
    input("Tenant", "tenant", { placeholder: "one of its own" }),
    input("Models", "models", { placeholder: "all, or a, b-*" }),
    input("Last day, in UTC", "expires", { type: "date" }),
    input("Budget, in US dollars", "budget", { type: "number", min: 0, step: "any", placeholder: "no limit" }),
    field("For each", html("select", { name: "period" }, html("option", {}, "month"), html("option", {}, "day"))),
    limit("Calls a minute", "rpm"),
    limit("Tokens a minute", "tpm"),
    limit("Calls at once", "concurrency"));
}

const termsOf = ({ name, tenant, models, expires, period, ...numbers }) => ({
  name,
  tenant,
  models: models?.split(/[,，\s]+/).filter(Boolean),
  expires,
  budget_per: numbers.budget && period,
  ...Object.fromEntries(Object.entries(numbers).map(([limit, value]) => [limit, Number(value)])),
});
