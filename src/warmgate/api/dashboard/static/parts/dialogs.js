// What the page says over its content: a dialog, or a passing notice.

import { Refusal } from "./api.js";
import { html, refocus } from "./dom.js";
import { button, form, title } from "./widgets.js";

const NOTICE_MS = 6000;

export function notify(text) {
  const words = html("span", {}, text);
  document.getElementById("notice").replaceChildren(words);
  setTimeout(() => words.remove(), NOTICE_MS);
}

function open(name, ...content) {
  const opener = document.querySelector("dialog")?.opener ?? document.activeElement;
  const dialog = Object.assign(html("dialog", { "aria-label": name }, content), { opener });
  dialog.addEventListener("close", () => {
    dialog.remove();
    refocus(opener);
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

const footer = (...buttons) => html("footer", { class: "row" }, buttons);

export function show(name, ...content) {
  const close = button("Close", null, () => {
    dialog.close();
    dialog.remove(); // it may hold a secret, and the `close` event comes a frame later
  });
  const dialog = open(name, html("div", { class: "stack" }, title(name), content, footer(close)));
}

/** Runs `act` on the dialog's fields once the user agrees. A refusal is shown there, and nothing typed is lost. */
export function ask(question, content, verb, act) {
  const problem = html("p", { class: "problem", role: "alert" });
  const agree = html("button", { class: "primary" }, verb);
  async function submit(fields) {
    if (agree.ariaDisabled) return;
    agree.ariaDisabled = "true";
    try {
      await act(fields);
      dialog.close();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      problem.textContent = error.message;
    } finally {
      agree.ariaDisabled = null;
    }
  }
  const cancel = button("Cancel", null, () => dialog.close());
  const dialog = open(question, form({ class: "stack" }, submit, title(question), content, problem, footer(cancel, agree)));
}

/** For an action that needs no question. */
export async function attempt(act) {
  try {
    await act();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    notify(error.message);
  }
}
