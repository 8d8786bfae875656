// Puts the next solution's panes in the page, or makes them ready out of sight.

// Replaces all of `old` but the steps' text where that is unchanged, since laying out its maths again is slow.
function renew(old, fresh) {
  if (old.matches(".prose") && old.isEqualNode(fresh)) return;
  const alike = old.tagName === fresh.tagName && old.children.length === fresh.children.length;
  if (!alike || !old.querySelector(".controls + .prose")) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  [...fresh.children].forEach((child, index) => renew(old.children[index], child));
}

export class Panes {
  constructor(html) {
    const incoming = document.createElement("template");
    incoming.innerHTML = html;
    this.marks = incoming.content.getElementById("marks");
    this.texts = new Map([...incoming.content.children].filter((pane) => pane !== this.marks).map((p) => [p.id, p]));
  }

  // Layout and paint of the maths are most of the wait. A waiting pane is painted under the one in use, and is inert.
  layOut() {
    for (const [id, pane] of this.texts) {
      pane.removeAttribute("id");
      pane.removeAttribute("tabindex");
      Object.assign(pane, { inert: true, ariaHidden: "true" });
      pane.dataset.waiting = id;
      document.getElementById(id).before(pane);
    }
  }

  discard() {
    for (const pane of this.texts.values()) pane.remove();
  }

  show() {
    for (const [id, pane] of this.texts) {
      const old = document.getElementById(id);
      if (pane.parentElement) old.remove();
      else old.replaceWith(pane);
      delete pane.dataset.waiting;
      Object.assign(pane, { id, tabIndex: 0, ariaHidden: null });
      // After the next frame, because this recomputes the style of every element in the pane.
      requestAnimationFrame(() => setTimeout(() => (pane.inert = false)));
    }
    document.getElementById("problem").classList.toggle("fresh", this.texts.has("problem"));
    renew(document.getElementById("marks"), this.marks);
  }
}
