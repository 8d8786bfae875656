// Displays one row's whole solution in place of the problem, scrolled to the row's evidence.

import { showEvidence } from "../evidence.js";

const WHOLE_SOLUTION = "*"; // The key of a whole solution's receipt.
const pane = document.getElementById("solution");
const header = pane.querySelector("header");
const responses = new Map();
const scrollOffsets = new Map();
let requestedRow = null;

export const getOpenRow = () => requestedRow;

/** Return a promise of the `html` and `receipt` of the solution of `row`, or of null if the request fails. */
export function fetchSolution(row) {
  const url = row.row.dataset.textUrl;
  const discardResponse = () => {
    responses.delete(url);
    return null;
  };
  if (!responses.has(url)) {
    const request = fetch(url, { redirect: "error" }).then((response) => (response.ok ? response.json() : discardResponse()));
    responses.set(url, request.catch(discardResponse));
  }
  return responses.get(url);
}

export function closeSolution() {
  if (requestedRow && !pane.hidden) scrollOffsets.set(requestedRow.entry, pane.scrollTop);
  requestedRow?.row.classList.remove("opened");
  requestedRow = null;
  pane.hidden = true;
}

/** Display the solution of `row`, unless another is requested meanwhile. Return false if it cannot be loaded. */
export async function openSolution(row) {
  closeSolution();
  requestedRow = row;
  const response = await fetchSolution(row);
  if (requestedRow !== row) return true;
  if (!response) {
    closeSolution();
    return false;
  }
  header.querySelector("h2").textContent = `Solution ${row.entry.number}`;
  pane.replaceChildren(header);
  pane.insertAdjacentHTML("beforeend", response.html);
  pane.hidden = false;
  pane.scrollTop = scrollOffsets.get(row.entry) ?? 0;
  row.row.classList.add("opened");
  showEvidence(row.row);
  row.isSeen ||= row.needsWhole;
  row.paint();
  row.entry.receipts[WHOLE_SOLUTION] = response.receipt;
  row.entry.store();
  return true;
}
