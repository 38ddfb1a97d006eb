// Keep the page live, and send a person's acts. The server draws all that is shown.

import * as drafts from "./drafts.js";
import { morph } from "./morph.js";

const [QUICKEST, HIDDEN, SETTLE] = [350, 5000, 500];
const element = (id) => document.getElementById(id);
const parsed = (html) => new DOMParser().parseFromString(html, "text/html");
let version = "";
let wake = () => {};

async function follow() {
  for (let took = 0; ; ) {
    // However slow a page is to draw, a tab keeps the server idle for most of the time.
    const pause = Math.max(document.hidden ? HIDDEN : QUICKEST, 3 * took);
    await new Promise((resolve) => setTimeout((wake = resolve), Math.min(pause, HIDDEN)));
    const began = performance.now();
    await update().then(
      (trouble) => showConnection(trouble),
      () => showConnection("Not connected. Is phasegate ui still running?"),
    );
    took = performance.now() - began;
  }
}

async function update() {
  const response = await fetch(location.href, { headers: { "X-Version": version } });
  if (response.status === 204) return;
  const html = await response.text();
  const page = parsed(html);
  if (!page.getElementById("live")) return html;
  version = response.headers.get("X-Version") ?? "";
  const focused = document.activeElement;
  const before = placesOfButtons();
  document.title = page.title;
  morph(element("live"), page.getElementById("live"));
  if (!focused.isConnected) element("main").focus({ preventScroll: true });
  drafts.restore(focused);
  loadOpenFolds();
  for (const [buttons, place] of placesOfButtons()) {
    // A click that was aimed at one task must not land on another that has just taken its place.
    if (before.get(buttons) !== place) buttons.animate({ pointerEvents: ["none", "none"] }, SETTLE);
  }
}

function placesOfButtons() {
  const place = ({ x, y }) => `${x} ${y}`;
  return new Map([...document.querySelectorAll(".buttons")].map((row) => [row, place(row.getBoundingClientRect())]));
}

function showConnection(trouble) {
  const text = trouble ?? "Live";
  document.body.classList.toggle("offline", Boolean(trouble));
  if (element("connection").textContent !== text) element("connection").textContent = text;
}

// A diff costs a call to git, so it is fetched only once its fold is open.
function loadOpenFolds() {
  for (const part of document.querySelectorAll("[data-from]")) {
    if (part.loaded === part.dataset.from || part.closest("details:not([open])")) continue;
    part.loaded = part.dataset.from;
    fetch(part.dataset.from)
      .then((response) => response.text())
      .then((html) => part.replaceChildren(...parsed(html).querySelector("main").childNodes))
      .catch(() => (part.loaded = null));
  }
}

async function act(form, button) {
  const box = form.elements.note;
  if (button.dataset.needs && !box.value.trim()) {
    box.setCustomValidity(button.dataset.needs);
    return box.reportValidity();
  }
  if (form.busy || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  form.busy = true;
  const to = button.dataset.to ?? form.elements.to?.value ?? "";
  const body = JSON.stringify({ ...form.dataset, act: button.value, note: box.value, to, data: form.elements.data?.value });
  const { done, message } = await fetch("act", { method: "POST", body, headers: { "Content-Type": "application/json" } })
    .then((response) => response.json())
    .catch(() => ({ done: false, message: "The dashboard did not answer. Look at the run before you try again." }));
  form.busy = false;
  if (done) for (const each of form.querySelectorAll("textarea")) drafts.forget(each.dataset.draft);
  tell(message, done, !done && button.value === "approve");
  wake();
}

// A message that lasts may hold a check's whole output, so it stays until the reader clicks elsewhere.
function tell(message, done, lasts = false) {
  const toast = Object.assign(document.createElement("p"), { textContent: message, className: done ? "green" : "red" });
  element("toasts").replaceChildren(toast);
  if (lasts) toast.classList.add("lasting");
  else setTimeout(() => toast.remove(), done ? 5000 : 15000);
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.id === "filters") location.search = new URLSearchParams(new FormData(event.target));
  else act(event.target, event.submitter);
});
document.addEventListener("input", ({ target }) => {
  target.setCustomValidity("");
  if (target.dataset.draft) drafts.keep(target);
});
document.addEventListener("click", ({ target }) => {
  if (!target.closest("#toasts")) document.querySelector("#toasts .lasting")?.remove();
  if (target.matches("[data-copy]")) {
    navigator.clipboard.writeText(target.dataset.copy).then(
      () => tell("Copied.", true),
      () => tell("The browser would not copy it. Select the command instead.", false),
    );
  }
  if (target.matches(".stray button")) drafts.forget(target.closest(".stray").querySelector("textarea").dataset.draft);
});
document.addEventListener("toggle", loadOpenFolds, true);
document.addEventListener("visibilitychange", () => wake());

drafts.restore();
loadOpenFolds();
follow();
