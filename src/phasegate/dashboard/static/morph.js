// Make a part of the page look like a newer copy of it, and touch only what differs.
// What the reader has done to it stays: focus, typing, selection, scrolling and open folds.

export function morph(node, newer) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== newer.data) node.data = newer.data;
    return;
  }
  // Output stands still while the reader has scrolled back in it, since its old lines would otherwise drop away.
  if (node.matches(".tail") && node.classList.toggle("paused", node.firstElementChild.scrollTop < -1)) return;
  for (const name of new Set([...node.getAttributeNames(), ...newer.getAttributeNames()])) {
    if (name === "open" || node.getAttribute(name) === newer.getAttribute(name)) continue;
    if (name === "style") continue; // The height that the reader has dragged a box to.
    if (newer.hasAttribute(name)) node.setAttribute(name, newer.getAttribute(name));
    else node.removeAttribute(name);
  }
  if (!node.matches("textarea, [data-from]")) morphChildren(node, newer);
}

function morphChildren(parent, newer) {
  const key = (node) => node.id || node.nodeName;
  const unused = Map.groupBy(parent.childNodes, key);
  const pairs = [...newer.childNodes].map((child) => [unused.get(key(child))?.shift(), child]);
  // With these gone first, a node that stays is not moved, which would take its focus away.
  for (const node of [...unused.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const [old, child] of pairs) {
    if (old && old === place) place = place.nextSibling;
    else parent.insertBefore(old ?? child, place);
    if (old) morph(old, child);
  }
}
