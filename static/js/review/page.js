// The review page: passes keys and clicks to the displayed item, and moves through the items to the saved batch.

import { endCooldown, isCoolingDown, startCooldown } from "../cooldown.js";
import { openFlag } from "../flag.js";
import { onCommand } from "../keys.js";
import "../maths_font.js";
import { send, showTrouble } from "../server.js";
import { appendStatus, carryStatus } from "../status.js";
import { clearOpenForm, recordOpenForm } from "../unsaved.js";
import { viewing } from "../viewing.js";
import { enlarge } from "../zoom.js";
import { Batch } from "./batch.js";
import { ItemView } from "./item_view.js";
import { fetchItem, prefetchItem } from "./requests.js";
import { closeSolution, fetchSolution, getOpenRow, openSolution } from "./whole_solution.js";

const RENEW_INTERVAL_MS = 60_000;
const PREFETCH_DELAY_MS = 150;
const desk = document.querySelector(".desk");
const form = document.getElementById("marks");
const container = document.getElementById("review-item");
const confirmButton = form.querySelector(".primary");
const scope = { person: desk.dataset.person, version: form.elements.version.value };
const batch = new Batch(JSON.parse(document.getElementById("batch").textContent), scope);
const ITEM_STORAGE_KEY = `review-item:${scope.person}`;
let view = null; // Null until the first item arrives, and if every solution is pulled out.
let isLastItem = false;
let isTyping = false;
let prefetchTimer;
let renewedAt = Date.now();

function paintFooter() {
  view?.recordVisibility();
  const unseenCount = view?.unseenRows.length ?? 0;
  const excludedCount = batch.excludedEntries.length;
  let label = view ? `Confirm ${view.id} for ${view.includedRows.length}` : "Continue";
  if (unseenCount) label = `Show ${unseenCount} more`;
  else if (view && isLastItem) label = `Confirm and save ${batch.entries.length - excludedCount}`;
  confirmButton.querySelector("span").textContent = label;
  confirmButton.classList.toggle("has-unseen", unseenCount > 0);
  const restoreButton = form.querySelector('[data-do="restore"]');
  const restorableCount = batch.restorableEntries.length;
  Object.assign(restoreButton, { hidden: !restorableCount, textContent: `Put back ${restorableCount}` });
}

async function prefetchNextItem() {
  const unopenedRow = view.unseenRows.find((row) => row.needsWhole);
  if (unopenedRow) return fetchSolution(unopenedRow);
  if (view.invalidRow || form.ariaBusy) return;
  const entries = batch.serialize(view.includedRows);
  const response = await prefetchItem(form, entries);
  if (entries !== batch.serialize(view.includedRows)) return;
  isLastItem = response?.html === null;
  paintFooter();
}

function refreshPage() {
  const edits = batch.formatEdits();
  recordOpenForm(form, Boolean(edits), edits);
  paintFooter();
  clearTimeout(prefetchTimer);
  if (view) prefetchTimer = setTimeout(prefetchNextItem, PREFETCH_DELAY_MS);
}

function handleEdit() {
  showTrouble({ message: "" });
  endCooldown(); // An edit shows that the item has been seen.
  refreshPage();
}

function showItem(html) {
  closeSolution();
  isLastItem = false;
  view = html ? new ItemView(container, html, batch) : null;
  if (view) {
    localStorage.setItem(ITEM_STORAGE_KEY, JSON.stringify([form.dataset.draft, view.id]));
    view.list.addEventListener("scroll", paintFooter, { passive: true });
    view.current.focus();
  } else {
    container.innerHTML = '<p class="note">No item is left to mark in this batch.</p>';
  }
  startCooldown();
  refreshPage();
}

/** Run `request`, and ignore every command until it ends. Display its failure. */
async function runExclusively(request) {
  form.ariaBusy = "true";
  showTrouble({ message: "" });
  try {
    // After a navigation has begun, the form stays busy.
    if (await request()) return;
  } catch (trouble) {
    showTrouble(trouble);
  }
  form.ariaBusy = null;
}

function loadItem(itemId) {
  return runExclusively(async () => showItem((await fetchItem(form, batch.serialize(), itemId)).html));
}

function leavePage({ status, location: url }) {
  clearOpenForm(form);
  localStorage.removeItem(ITEM_STORAGE_KEY);
  carryStatus(status);
  location.assign(url);
  return true;
}

async function showNextItemOrSave() {
  const entries = batch.serialize();
  const { html } = await fetchItem(form, entries).catch((trouble) => {
    // The batch may be gone because an earlier request saved it. The response to saving again says so.
    if (trouble.code === "reassigned") return {};
    throw trouble;
  });
  if (html) return showItem(html);
  const response = await send(form.getAttribute("action"), form, { entries });
  for (const entry of batch.entries) entry.discard({ keepSingleDraft: !response.saved.includes(entry.handle) });
  return leavePage(response);
}

function showUnseenRow(row) {
  const isPartlySeen = row.seenEdges.has("top") && row.row.offsetHeight > view.list.clientHeight;
  if (isPartlySeen && row === view.current) view.list.scrollBy(0, view.list.clientHeight * 0.8);
  else row.focus({ block: row.needsWhole ? "nearest" : "start" });
  if (row.needsWhole && !getOpenRow()) showWholeSolution();
  paintFooter();
  startCooldown();
}

function confirmItem() {
  view?.recordVisibility();
  const [unseenRow] = view?.unseenRows ?? [];
  if (unseenRow) return showUnseenRow(unseenRow);
  const invalidRow = view?.invalidRow;
  if (invalidRow) {
    invalidRow.focus();
    return showTrouble({ message: invalidRow.fault || `Solution ${invalidRow.entry.number} is still to mark.` });
  }
  for (const row of view?.includedRows ?? []) row.confirm();
  return runExclusively(showNextItemOrSave);
}

async function showWholeSolution() {
  const { current } = view;
  const wasSeen = current.isSeen;
  const isLoaded = await openSolution(current);
  if (current.isSeen && !wasSeen) startCooldown(); // However slowly it loaded, a repeated Enter cannot confirm it unseen.
  if (isLoaded) refreshPage();
  else showTrouble({ message: "That solution could not be loaded. Your marks are still here. Try again, or reload." });
}

function setMark(mark, { moveOn = false } = {}) {
  if (view.current.entry.excluded) return;
  view.pushHistory();
  view.update({ mark });
  isTyping = false;
  view.moveFocus(moveOn ? 1 : 0);
  handleEdit();
}

function markRemainingRows(mark) {
  view.pushHistory();
  view.markRemainingRows(mark);
  view.current.focus();
  handleEdit();
}

function recordTypedMark() {
  const { current } = view;
  view.update({ mark: current.input.value });
  // One digit is a whole option, so the next replaces it.
  if (current.kind === "option" && current.choices.length <= 10) {
    current.input.select();
    isTyping = false;
  }
  handleEdit();
}

function beginTyping() {
  if (!isTyping) view.pushHistory();
  isTyping = true;
}

/** Return a command that runs `command` on the current row's whole solution, which it opens first. */
const withSolution = (command) => async () => {
  if (!getOpenRow()) await showWholeSolution();
  command();
};

/** Return a command that runs `command` with the problem pane displayed. */
const withProblem = (command) => () => {
  closeSolution();
  command();
};

/** Return a command that runs `command` unless the item is an option, where zero does not just mean wrong. */
const unlessOption = (command) => () => {
  if (view.current.kind !== "option") command();
  else showTrouble({ message: "Give the number of the option that its answer equals, or 0 for none." });
};

const getBestMark = () => view.criterion.dataset.key ?? view.current.bestMark;

const batchCommands = {
  confirm: confirmItem,
  skip: () => runExclusively(async () => leavePage(await send(form.dataset.skip, form))),
  back: () => (view?.previousItemId ? loadItem(view.previousItemId) : location.assign(form.dataset.lastGradeUrl)),
  show: loadItem,
  restore: () => {
    for (const entry of batch.restorableEntries) Object.assign(entry, { excluded: false }).store();
    loadItem();
  },
  flag: openFlag,
  keys: viewing.keys,
  figure: viewing.figure,
  problemDown: withProblem(viewing.problemDown),
  problemUp: withProblem(viewing.problemUp),
  context: withProblem(viewing.context),
  close: closeSolution,
};

const rowCommands = {
  next: () => view.moveFocus(1),
  previous: () => view.moveFocus(-1),
  wanting: () => {
    const rows = view.visibleRows.filter((row) => row.unsure || !row.isSeen || !row.marked);
    (rows.find((row) => view.rows.indexOf(row) > view.rows.indexOf(view.current)) ?? rows[0])?.focus();
  },
  full: () => setMark(getBestMark(), { moveOn: true }),
  zero: unlessOption(() => setMark("0", { moveOn: true })),
  restFull: () => markRemainingRows(getBestMark()),
  restZero: unlessOption(() => markRemainingRows("0")),
  partial: (key) => view.current.partial(key) && setMark(view.current.partial(key), { moveOn: true }),
  digit: () => view.current.focus(),
  refocus: () => view.current.focus(),
  insert: (character) => {
    const { input } = view.current;
    if (input.readOnly) return;
    if (document.activeElement !== input) view.current.focus();
    beginTyping();
    input.setRangeText(character, input.selectionStart, input.selectionEnd, "end");
    recordTypedMark();
  },
  clear: () => {
    view.pushHistory();
    view.update({ excluded: !view.current.entry.excluded });
    handleEdit();
  },
  undo: () => {
    view.undo();
    handleEdit();
  },
  note: () => {
    view.current.textarea.hidden = false;
    view.current.textarea.focus();
    view.current.row.scrollIntoView({ block: "nearest" });
  },
  itemComment: () => rowCommands.note(),
  scheme: () => {
    view.toggleStack();
    paintFooter();
  },
  open: () => (getOpenRow() ? closeSolution() : showWholeSolution()),
  raw: withSolution(viewing.raw),
  reasoning: withSolution(viewing.reasoning),
  scroll: (isUp) => (getOpenRow() ? viewing.scroll(isUp) : view.list.scrollBy(0, view.list.clientHeight * (isUp ? -0.8 : 0.8))),
};

function runCommand(name, argument) {
  if (form.ariaBusy || (["confirm", "skip"].includes(name) && isCoolingDown())) return;
  (batchCommands[name] ?? (view ? rowCommands[name] : null))?.(argument);
}

onCommand(runCommand);

desk.addEventListener("click", (event) => {
  const { target } = event;
  const button = target.closest("button");
  const row = view?.findRow(target);
  // The second half of a double click would land on the next item.
  if (form.ariaBusy || (event.detail > 1 && target.closest(".actions"))) return event.preventDefault();
  if (row && !target.matches("textarea") && (button || getSelection().isCollapsed)) row.focus();
  // After a mouse click, Enter should confirm, and not click again.
  else if (event.detail && target.closest("button, summary")) view?.current.input.focus({ preventScroll: true });
  if (!button) return;
  if ("zoom" in button.dataset) enlarge(button.querySelector("img").src);
  else if (button.dataset.choice) setMark(button.dataset.choice);
  else if (button.dataset.do === "open" && row.needsWhole) showWholeSolution();
  else if (button.dataset.do) runCommand(button.dataset.do, button.value);
});

desk.addEventListener("focusin", ({ target }) => {
  const row = view?.findRow(target);
  isTyping = false;
  if (!row) return;
  const hasMoved = row !== view.current;
  view.current = row;
  if (hasMoved) closeSolution();
  if (row.needsWhole && !row.entry.excluded && !getOpenRow() && (hasMoved || !row.isSeen)) showWholeSolution();
});

desk.addEventListener("focusout", ({ target }) => {
  if (target.matches("textarea")) target.hidden = !target.value;
});

form.addEventListener("beforeinput", (event) => {
  if (form.ariaBusy) event.preventDefault();
  else if (event.target.matches("input")) beginTyping();
});

form.addEventListener("input", ({ target }) => {
  if (!target.matches("textarea")) return recordTypedMark();
  view.update({ comment: target.value });
  handleEdit();
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  runCommand("confirm");
});

document.addEventListener("keydown", ({ key, target }) => {
  if (key === "Escape" && !target.closest("textarea, dialog")) closeSolution();
});

// Only while the user is at work, so that a tab that is left open gives its batch back.
function renewLease() {
  if (form.ariaBusy || Date.now() - renewedAt < RENEW_INTERVAL_MS) return;
  renewedAt = Date.now();
  send(form.dataset.renew, form).catch((trouble) => form.ariaBusy || showTrouble(trouble));
}

for (const type of ["keydown", "pointerdown", "wheel"]) addEventListener(type, renewLease, { passive: true });
// Otherwise a second tab with the same batch would overwrite the first one's marks with its own outdated ones.
addEventListener("storage", (event) => {
  if (!batch.entries.some((entry) => entry.applyStorageEvent(event))) return;
  view?.loadRowStates();
  paintFooter();
});
addEventListener("resize", paintFooter);
document.addEventListener("visibilitychange", paintFooter);
// A page that the browser restores from its history would still be busy, and may hold a saved batch.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

const [storedDraft, storedItemId] = JSON.parse(localStorage.getItem(ITEM_STORAGE_KEY)) ?? [];
const isResumed = storedDraft === form.dataset.draft;
if (batch.formatEdits()) appendStatus("Your unconfirmed marks are restored");
desk.classList.remove("loading");
await loadItem(isResumed ? storedItemId : undefined);
