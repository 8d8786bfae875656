// Reports a solution or dispute that the user had open and can no longer submit, with their marks to copy.
//
// localStorage holds a record of the form that was last open, and the records that await dismissal.

const unsavedPanel = document.getElementById("unsaved");
const OPEN_RECORD_KEY = `open:${unsavedPanel?.dataset.scope}`;
const UNSAVED_RECORDS_KEY = `unsaved:${unsavedPanel?.dataset.scope}`;
let hasReported = false;

const loadRecords = (storageKey) => JSON.parse(localStorage.getItem(storageKey) ?? "[]");
const storeRecords = (storageKey, records) => localStorage.setItem(storageKey, JSON.stringify(records));

function formatMarks(form) {
  const inputs = [...form.querySelectorAll(".item input")].filter((input) => input.value);
  const marks = inputs.map((input) => `${input.closest(".item").dataset.item}: ${input.value}`).join(", ");
  const comments = [...form.querySelectorAll("textarea")].filter((field) => field.value);
  const formatComment = (field) => [field.closest(".item")?.dataset.item, field.value].filter(Boolean).join(": ");
  return [marks, ...comments.map(formatComment)].join("\n").trim();
}

/** Record that `form` is open, with its marks and comment, as `text`, if the user has edited them. */
export function recordOpenForm(form, isEdited, text = formatMarks(form)) {
  const { draft, statusUrl } = form.dataset;
  if (!statusUrl) return; // A revision has no lease, and leaves the record of the claimed solution in place.
  reportUnsavedForms(draft);
  const problem = document.querySelector("#problem h1").textContent;
  storeRecords(OPEN_RECORD_KEY, [{ draft, statusUrl, problem, text: isEdited ? text : "" }]);
}

export function clearOpenForm(form) {
  if (form.dataset.statusUrl) localStorage.removeItem(OPEN_RECORD_KEY);
}

function removeRecord({ draft }) {
  storeRecords(UNSAVED_RECORDS_KEY, loadRecords(UNSAVED_RECORDS_KEY).filter((record) => record.draft !== draft));
}

async function showRecord(record) {
  const response = await fetch(record.statusUrl, { redirect: "error" }).catch(() => null);
  const isRemoved = response?.status === 404;
  if (!response?.ok && !isRemoved) return; // The record is kept for the next page load.
  const { detail } = isRemoved ? { detail: "A lead has removed the solution that you had open." } : await response.json();
  if (!detail) return removeRecord(record); // It can still be submitted, and its draft is restored when it opens.
  const notice = unsavedPanel.querySelector("template").content.firstElementChild.cloneNode(true);
  notice.querySelector("span").textContent = `${record.problem}: ${detail}`;
  notice.querySelector("pre").textContent = record.text;
  notice.querySelector("div").hidden = !record.text;
  notice.querySelector("button").addEventListener("click", () => {
    removeRecord(record);
    notice.remove();
  });
  unsavedPanel.append(notice);
}

/** Show every stored record except that of `displayedDraft`, once for each page load. */
function reportUnsavedForms(displayedDraft) {
  if (hasReported) return;
  hasReported = true;
  const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
  const records = [...loadRecords(UNSAVED_RECORDS_KEY), ...loadRecords(OPEN_RECORD_KEY)].filter(
    ({ draft, text }) => draft !== displayedDraft && (text || isReload),
  );
  storeRecords(UNSAVED_RECORDS_KEY, records.filter(({ text }) => text));
  localStorage.removeItem(OPEN_RECORD_KEY);
  records.forEach(showRecord);
}

if (unsavedPanel && !document.getElementById("marks")) reportUnsavedForms();
