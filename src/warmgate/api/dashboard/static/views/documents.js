import { get, post } from "../parts/api.js";
import { ask, attempt, notify } from "../parts/dialogs.js";
import { fill, html } from "../parts/dom.js";
import { count, counted, date, size } from "../parts/format.js";
import { badge, button, card, code, empty, field, form, heading, pageHeading, quiet, stack, table, title } from "../parts/widgets.js";

const TONES = { completed: "good", processed: "good", in_progress: "warning", uploaded: "warning", error: "bad" };

const status = (item) => badge(item.status.replace("_", " "), TONES[item.status]);
const options = (select, items) => {
  const chosen = select.value;
  fill(select, items.map(([value, text]) => html("option", { value }, text)));
  if (items.some(([value]) => value === chosen)) select.value = chosen;
};

export function documents(refresh) {
  const [list, found] = [stack(), stack()];
  const tenant = html("select", { onchange: changeTenant });
  const store = html("select", { name: "store" });
  const chooser = Object.assign(field("Tenant", tenant), { hidden: true });
  const searching = Object.assign(card(title("Try a search"), form({ class: "fields" }, search,
    field("Store", store),
    field("Question", html("input", { name: "query", required: true })),
    html("button", {}, "Search")), found), { hidden: true });

  function changeTenant() {
    fill(found);
    refresh();
  }

  function search(fields) {
    attempt(async () => {
      const { passages } = await post("documents/search", { tenant: tenant.value, ...fields });
      fill(found, passages.length ? passages.map(passage) : quiet("No passage matches."));
    });
  }

  const remove = (owner, file) => ask(`Delete ${file.filename}?`,
    quiet("It leaves every store, and cached answers that may quote it are purged."), "Delete", async () => {
      await post("documents/delete", { tenant: owner, file: file.id });
      notify("The file is deleted.");
      fill(found);
      await refresh();
    });

  return {
    content: [pageHeading("Documents", "Each tenant's files and vector stores.", chooser), list, searching],
    isLive: true,
    async load() {
      const { tenants } = await get("documents");
      const chosen = tenants.find((each) => each.tenant === tenant.value) ?? tenants[0];
      return { tenants, chosen, held: chosen && (await get("documents/list", { tenant: chosen.tenant })) };
    },
    draw({ tenants, chosen, held }) {
      chooser.hidden = !chosen;
      searching.hidden = !held?.stores.length;
      options(tenant, tenants.map((each) => [each.tenant, each.tenant]));
      options(store, held?.stores.map((each) => [each.id, each.name || each.id]) ?? []);
      fill(list, chosen ? [stores(chosen, held.stores), files(chosen, held.files, remove)] : nothing());
    },
  };
}

const nothing = () => card(empty(
  "No documents yet",
  "Upload files with OpenAI's Files and Vector Stores APIs, and a tenant's calls can quote them.",
  'store = client.vector_stores.create(name="handbook")\nclient.vector_stores.files.upload_and_poll(\n    vector_store_id=store.id, file=open("handbook.pdf", "rb"))',
));

const howMany = (shown, all, noun) => `${shown < all ? `the newest ${shown} of ` : ""}${counted(all, noun)}`;

const stores = (owner, items) => items.length > 0 && card(
  heading(title("Vector stores"), quiet(howMany(items.length, owner.stores, "store"))),
  table("Vector stores", items, [
    ["Name", (store) => store.name || "–"],
    ["Id", (store) => code(store.id), "wide"],
    ["State", status],
    ["Files ready", ({ file_counts: files }) => `${count(files.completed)} of ${count(files.total)}`, "number"],
    ["Failed", (store) => count(store.file_counts.failed), "number"],
    ["Index", (store) => size(store.usage_bytes), "number"],
    ["Last used", (store) => date(store.last_active_at), "number"],
  ]),
);

const files = (owner, items, remove) => items.length > 0 && card(
  heading(title("Files"), quiet(`${howMany(items.length, owner.files, "file")} · ${size(owner.bytes)} with indexes`)),
  table("Files", items, [
    ["Name", (file) => [file.filename, file.status_details && quiet(file.status_details)], "wide"],
    ["State", status],
    ["Size", (file) => size(file.bytes), "number"],
    ["Uploaded", (file) => date(file.created_at), "number"],
    ["Actions", (file) => button("Delete", file.id, () => remove(owner.tenant, file), "danger"), "actions"],
  ]),
);

const passage = ({ filename, page, headings, score, text }) => html("article", { class: "item" },
  heading(html("h3", {}, [filename, page && `page ${page}`, ...headings].filter(Boolean).join(" · ")), quiet(score.toFixed(3))),
  html("p", { class: "prose" }, text.trim()));
