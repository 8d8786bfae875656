// The published site. It is a classic script, because browsers load no module from file://.
"use strict";

const SOLUTION_FRAGMENT = /^[0-9a-f]{12}-[0-9]+$/;
const chunksByIndex = new Map();

function getFragment() {
  return location.hash.slice(1);
}

/** On a model's page, show only the problems and samples of the metric that the fragment selects. */
function showMetric() {
  const metrics = [...document.querySelectorAll(".metric")];
  const selected = metrics.find((metric) => metric.dataset.fragment === getFragment());
  for (const metric of metrics) metric.hidden = metric !== selected;
  document.querySelector("[data-unscoped]").hidden = Boolean(selected);
  for (const element of document.querySelectorAll("[data-scopes]")) {
    const isInScope = selected ? element.dataset.scopes.split(" ").includes(selected.dataset.index) : !element.matches("span + span");
    element.hidden = !isInScope;
  }
  markCurrentLink(".metrics a")?.scrollIntoView({ block: "nearest", inline: "center" });
}

/** Set `aria-current` on the link among `selector` that leads to the fragment, and return it. */
function markCurrentLink(selector) {
  const links = [...document.querySelectorAll(selector)];
  for (const link of links) link.ariaCurrent = link.getAttribute("href") === location.hash ? "true" : null;
  return links.find((link) => link.ariaCurrent);
}

/** Return the HTML of each solution in the chunk at `url`, by fragment. */
async function loadChunk(url) {
  const script = Object.assign(document.createElement("script"), { src: url });
  await new Promise((resolve, reject) => document.head.append(Object.assign(script, { onload: resolve, onerror: reject })));
  const bytes = Uint8Array.from(atob(script.payload), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** Return the HTML of the solution that `link` leads to, or undefined if its chunk cannot be loaded. */
async function loadSolution(link, { chunks, edition }) {
  const index = link.dataset.chunk;
  try {
    if (!chunksByIndex.has(index)) chunksByIndex.set(index, await loadChunk(`${chunks}-${index}.js?${edition}`));
    return chunksByIndex.get(index)[link.hash.slice(1)];
  } catch {
    return undefined;
  }
}

/** On a problem's page, show the solution that the fragment selects, or else the problem alone. */
async function showSolution(container, pageTitle) {
  const fragment = getFragment();
  const link = markCurrentLink("#samples .score");
  const html = link && (await loadSolution(link, container.dataset));
  if (fragment !== getFragment()) return; // The reader has chosen another meanwhile.
  let error = "";
  if (link && !html) error = "This solution could not be loaded. Reload the page to try again.";
  if (!link && SOLUTION_FRAGMENT.test(fragment)) error = "This edition has no such solution. The methods page lists what was withdrawn.";
  document.getElementById("solution-status").textContent = error;
  container.innerHTML = html ?? "";
  for (const text of document.querySelectorAll("[data-item-text]")) {
    const slot = container.querySelector(`[data-item-slot="${CSS.escape(text.dataset.itemText)}"]`);
    slot?.append(...text.cloneNode(true).childNodes);
  }
  document.querySelector(".statement").open = !html;
  document.getElementById("scheme").hidden = Boolean(html);
  document.title = html ? `${container.querySelector("h2").textContent} · ${pageTitle}` : pageTitle;
  if (!html && !error) return;
  container.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** Highlight the passages of the solution that the judge quoted for `item`, and scroll to the first, or to the text. */
function showEvidence(item) {
  const response = document.querySelector(".response");
  const starts = [...response.querySelectorAll(`[data-from^="${CSS.escape(item)}#"]`)];
  const ranges = starts.map((start) => {
    const range = new Range();
    range.setStartAfter(start);
    range.setEndBefore(response.querySelector(`[data-to="${CSS.escape(start.dataset.from)}"]`) ?? start);
    return range;
  });
  CSS.highlights?.set("evidence", new Highlight(...ranges));
  for (const formula of response.querySelectorAll("math")) {
    formula.classList.toggle("evidence", ranges.some((range) => range.intersectsNode(formula)));
  }
  if (starts.length) starts[0].scrollIntoView({ block: "center" });
  else response.scrollIntoView();
}

function followFragment(show) {
  addEventListener("hashchange", show);
  show();
}

const solutionContainer = document.getElementById("solution");
if (solutionContainer) {
  const pageTitle = document.title;
  followFragment(() => showSolution(solutionContainer, pageTitle));
  solutionContainer.addEventListener("click", ({ target }) => "evidence" in target.dataset && showEvidence(target.dataset.evidence));
} else if (document.getElementById("breakdown")) {
  followFragment(showMetric);
}
