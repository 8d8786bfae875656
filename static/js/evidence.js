// Highlights what the suggestion quotes for an item. The server has put an empty anchor at each end of it.

let last = null;

export function buildRange(text, name) {
  const [from, to] = ["from", "to"].map((side) => text.querySelector(`[data-${side}="${name}"]`));
  if (!from || !to) return null;
  const range = new Range();
  range.setStartAfter(from);
  range.setEndBefore(to);
  return range;
}

// An item's second passage is named "s1.1#1", and so on.
function listRanges(row, within) {
  const text = within.querySelector(within.closest(".show-raw") ? ".raw" : ".typeset");
  const answer = row.dataset.kind === "option" && document.querySelector('[data-kind="answer"]')?.dataset.item;
  const item = row.dataset.evidence || answer || row.dataset.item;
  const anchors = text?.querySelectorAll(`[data-from="${item}"], [data-from^="${item}#"]`) ?? [];
  return [...anchors].map((anchor) => buildRange(text, anchor.dataset.from)).filter(Boolean);
}

// With nothing quoted, a final answer is still looked for at the last box, or else at the end.
function ending(within) {
  const text = within.querySelector(".typeset");
  const end = [...(text?.querySelectorAll('menclose[notation="box"]') ?? [])].at(-1) ?? text?.lastElementChild;
  return end?.checkVisibility() ? end : null;
}

function scrollTo(target, pane) {
  const view = pane.getBoundingClientRect();
  const top = view.top + pane.querySelector("header").offsetHeight;
  const box = target.getBoundingClientRect();
  if (box.top >= top && box.bottom <= view.bottom - 16) return;
  // A little above the middle, with the lines that lead up to it in sight.
  pane.scrollBy(0, box.top - top - Math.max((view.bottom - top - box.height) * 0.4, 12));
}

export function showEvidence(row, { within = document.getElementById("solution"), scroll = true } = {}) {
  last = { row, within };
  for (const formula of document.querySelectorAll("math.evidence")) formula.classList.remove("evidence");
  CSS.highlights?.delete("evidence");
  const ranges = listRanges(row, within);
  const target = ranges[0] ?? (row.dataset.kind !== "step" && ending(within));
  if (scroll && target) scrollTo(target, document.getElementById("solution"));
  if (!ranges.length) return;
  CSS.highlights?.set("evidence", new Highlight(...ranges));
  // A highlight alone would colour a formula glyph by glyph.
  for (const formula of within.querySelectorAll("math")) {
    if (ranges.some((range) => range.intersectsNode(formula))) formula.classList.add("evidence");
  }
}

export function showEvidenceAgain() {
  if (last?.row.isConnected && last.within.isConnected) showEvidence(last.row, { within: last.within });
}

// The maths font moves every line when it arrives.
document.fonts.addEventListener("loadingdone", showEvidenceAgain, { once: true });
