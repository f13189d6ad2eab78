// Signs in, shows the page that the address names, and keeps it fresh.
//
// A page is a function of `refresh`. It returns its `content`, and perhaps `load`, which fetches, `draw`, which
// shows what was fetched, `leave`, and `isLive` if it is to be loaded again and again.

import { adminKey, get, Refusal } from "./parts/api.js";
import { html } from "./parts/dom.js";
import { themeSwitch } from "./parts/theme.js";
import { stack } from "./parts/widgets.js";
import { cache } from "./views/cache.js";
import { documents } from "./views/documents.js";
import { keys } from "./views/keys.js";
import { overview } from "./views/overview.js";
import { playground } from "./views/playground.js";
import { requests } from "./views/requests.js";
import { similar } from "./views/similar.js";
import { upstreams } from "./views/upstreams.js";

const PAGES = { overview, requests, upstreams, similar, cache, keys, documents, playground };
const REFRESH_MS = 2000;

const byId = (id) => document.getElementById(id);
const titleOf = (name) => name[0].toUpperCase() + name.slice(1);
const links = Object.keys(PAGES).map((name) => html("a", { href: `#${name}` }, titleOf(name)));

let page = null;
let latestLoad = null;
let isPaused = false;

async function refresh() {
  if (!page?.load) return;
  const load = (latestLoad = page.load());
  try {
    const loaded = await load;
    if (load !== latestLoad) return;
    page.draw(loaded);
    byId("trouble").textContent = "";
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (load !== latestLoad) return;
    if (error.status === 401) signOut("The gateway no longer takes that key.");
    else byId("trouble").textContent = error.message;
  } finally {
    if (load === latestLoad) latestLoad = null;
  }
}

function leavePage() {
  page?.leave?.();
  page = latestLoad = null;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  for (const id of ["page", "trouble"]) byId(id).replaceChildren();
}

function openPage() {
  if (byId("shell").hidden) return;
  leavePage();
  const name = Object.keys(PAGES).find((each) => `#${each}` === location.hash) ?? "overview";
  for (const link of links) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  document.title = `${titleOf(name)} · Warmgate`;
  page = PAGES[name](refresh);
  byId("page").append(stack(page.content));
  refresh();
}

function enter() {
  byId("sign-in").hidden = true;
  byId("shell").hidden = false;
  openPage();
}

function signOut(reason = "") {
  adminKey.forget();
  leavePage();
  byId("shell").hidden = true;
  byId("sign-in").hidden = false;
  byId("refusal").textContent = reason;
  byId("admin-key").focus();
}

async function signIn(event) {
  event.preventDefault();
  adminKey.set(byId("admin-key").value.trim());
  try {
    await get("live/models");
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    signOut(error.status === 401 ? "That is not the admin key." : error.message);
    return;
  }
  byId("admin-key").value = "";
  enter();
  links.find((link) => link.ariaCurrent).focus();
}

function togglePause() {
  isPaused = !isPaused;
  byId("pause").textContent = isPaused ? "Resume" : "Pause";
}

document.querySelector("nav").append(...links);
themeSwitch(byId("theme"));
byId("sign-in").addEventListener("submit", signIn);
byId("sign-out").addEventListener("click", () => signOut());
byId("pause").addEventListener("click", togglePause);
byId("skip").addEventListener("click", () => document.querySelector("main").focus());
addEventListener("hashchange", openPage);
setInterval(() => {
  if (page?.isLive && !isPaused && !latestLoad && !document.hidden) refresh();
}, REFRESH_MS);

if (adminKey.get()) enter();
else signOut();
