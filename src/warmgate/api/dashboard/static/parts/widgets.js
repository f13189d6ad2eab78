// The pieces that pages are made of.

import { html } from "./dom.js";

export const quiet = (...text) => html("p", { class: "quiet" }, text);
export const code = (text) => html("code", {}, text);
export const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);
export const stack = (...children) => html("div", { class: "stack" }, children);
export const row = (...children) => html("div", { class: "row" }, children);
export const heading = (...children) => html("div", { class: "heading" }, children);
export const card = (...children) => html("section", { class: "card" }, children);
export const title = (text) => html("h2", {}, text);
export const field = (label, control) => html("label", { class: "field" }, label, control);

export const pageHeading = (name, purpose, ...controls) =>
  heading(html("div", {}, html("h1", {}, name), quiet(purpose)), controls);

export const empty = (what, advice, example) =>
  html("div", { class: "empty" }, title(what), html("p", {}, advice), example && html("pre", {}, example));

/** `id` names what it acts on, so that it keeps the focus when its list is drawn again. */
export const button = (label, id, onclick, tone) =>
  html("button", { type: "button", class: tone, "data-id": id, onclick }, label);

export const figures = (...items) =>
  html("dl", { class: "card figures" }, items.map(([name, value, note]) =>
    html("div", {}, html("dt", {}, name), html("dd", { class: "value" }, value), html("dd", { class: "quiet" }, note))));

export const facts = (named) =>
  html("dl", { class: "facts" }, Object.entries(named).map(([name, value]) =>
    value ? html("div", {}, html("dt", {}, name), html("dd", {}, value)) : null));

/** A column is its name, what it shows of an item, and perhaps a class: `number`, `wide`, `timeline` or `actions`. */
export function table(label, items, columns) {
  const head = ([name, , kind]) =>
    html("th", { scope: "col", class: kind }, html("span", { class: kind === "actions" && "unseen" }, name));
  const line = (item) => html("tr", {}, columns.map(([name, show, kind]) =>
    html("td", { class: kind, "data-label": name }, html("div", {}, show(item)))));
  return html("div", { class: "table" }, html("table", { "aria-label": label },
    html("thead", {}, html("tr", {}, columns.map(head))), html("tbody", {}, items.map(line))));
}

/** One of a few values, the first to begin with. Read it from `value`. */
export function choice(label, options, onChange) {
  const buttons = options.map(([value, text], at) =>
    html("button", { type: "button", "aria-pressed": String(at === 0), onclick: () => choose(value, at) }, text));
  const group = html("div", { class: "choice", role: "group", "aria-label": label }, buttons);
  function choose(value, chosen) {
    buttons.forEach((each, at) => each.setAttribute("aria-pressed", at === chosen));
    group.value = value;
    onChange();
  }
  return Object.assign(group, { value: options[0][0] });
}

/** `onSubmit` is given the fields that are not blank. */
export function form(attributes, onSubmit, ...children) {
  function onsubmit(event) {
    event.preventDefault();
    const given = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
    onSubmit(Object.fromEntries(given.filter(([, value]) => value)));
  }
  return html("form", { ...attributes, onsubmit }, children);
}

/** Bars on one line. Each is a colour, and where it starts and ends between 0 and 1. */
export const track = (...bars) =>
  html("span", { class: "track" }, bars.map(([colour, start, end]) => html("i", {
    style: { background: `var(--${colour})`, left: `min(${start * 100}%, 100% - 3px)`, width: `${(end - start) * 100}%` },
  })));

export const legend = (entries) =>
  html("div", { class: "legend" }, entries.map(([colour, name, value]) => html("span", {},
    html("i", { style: { background: `var(--${colour})` } }), html("span", { class: "quiet" }, name), " ", value)));
