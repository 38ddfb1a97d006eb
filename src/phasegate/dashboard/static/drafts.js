// What a person types outlasts updates, a reload, and even its form: the run may move on under their hands.

const KEY = `drafts ${location.pathname}${new URLSearchParams(location.search).get("id") ?? ""}`;
const drafts = JSON.parse(sessionStorage.getItem(KEY) ?? "{}");

export function keep(box) {
  if (box.value) drafts[box.dataset.draft] = box.value;
  else delete drafts[box.dataset.draft];
  sessionStorage.setItem(KEY, JSON.stringify(drafts));
}

export function forget(name) {
  for (const box of boxes(document, name)) box.value = "";
  keep({ dataset: { draft: name } });
  restore();
}

function boxes(within, name) {
  return within.querySelectorAll(`textarea[data-draft="${CSS.escape(name)}"]`);
}

// Put each draft in its box. One whose box has gone is shown apart, until the box comes back.
export function restore(typingIn) {
  const [live, strays] = ["live", "strays"].map((id) => document.getElementById(id));
  for (const box of strays.querySelectorAll("textarea")) {
    if (!(box.dataset.draft in drafts) || boxes(live, box.dataset.draft).length) box.closest(".stray").remove();
  }
  for (const [name, text] of Object.entries(drafts)) {
    if (!boxes(document, name).length) {
      const stray = document.getElementById("stray").content.cloneNode(true);
      stray.querySelector("textarea").dataset.draft = name;
      strays.append(stray);
    }
    const [box] = boxes(document, name);
    if (box.value !== text) box.value = text;
    if (typingIn?.dataset.draft === name && document.activeElement !== box) box.focus();
  }
}
