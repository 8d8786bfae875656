// The state of each solution in the batch. It is kept in localStorage, so a reload or a new sign-in loses nothing.

/** One solution. `edits` are the marks that the user changed, and `marks` those that they confirmed, by item id. */
class Entry {
  #storageKey;
  #singleDraftKey;

  constructor([handle, suggestionId], index, { person, version }) {
    this.handle = handle;
    this.number = index + 1;
    this.#storageKey = `review:${person}:${handle}:${version}:${suggestionId}`;
    this.#singleDraftKey = `draft:${person}:grade:${handle}:0:${version}`;
    const initial = { edits: {}, marks: {}, receipts: {}, comments: {}, excluded: false };
    Object.assign(this, initial, JSON.parse(localStorage.getItem(this.#storageKey)));
    // Work that was begun on the single-solution page is finished there, so that none of it is overwritten.
    const singleDraft = localStorage.getItem(this.#singleDraftKey) ?? "[]";
    this.hasSingleDraft = singleDraft !== "[]" && singleDraft !== this.#serializeSingleDraft();
    this.excluded ||= this.hasSingleDraft;
  }

  /** Adopt the state that another tab stored, if the storage event is for this entry. Return whether it is. */
  applyStorageEvent({ key, newValue }) {
    if (key !== this.#storageKey || !newValue) return false;
    Object.assign(this, JSON.parse(newValue));
    return true;
  }

  #serializeSingleDraft() {
    const fields = Object.entries(this.edits).map(([item, mark]) => [`mark:${item}`, mark]);
    const comments = Object.entries(this.comments).map(([item, text]) => [`item_comment:${item}`, text]);
    return JSON.stringify([...fields, ...comments]);
  }

  get commentLines() {
    return Object.entries(this.comments).flatMap(([item, text]) => (text.trim() ? [`${item}: ${text}`] : []));
  }

  /** Store the entry. Its edits also become the single-solution page's draft, in case it is graded there. */
  store() {
    const { edits, marks, receipts, comments, excluded } = this;
    localStorage.setItem(this.#storageKey, JSON.stringify({ edits, marks, receipts, comments, excluded }));
    localStorage.setItem(this.#singleDraftKey, this.#serializeSingleDraft());
  }

  discard({ keepSingleDraft }) {
    localStorage.removeItem(this.#storageKey);
    if (!keepSingleDraft) localStorage.removeItem(this.#singleDraftKey);
  }
}

export class Batch {
  /** `solutions` holds a handle and a suggestion id for each solution. `scope` has the person and problem version. */
  constructor(solutions, scope) {
    this.entries = solutions.map((solution, index) => new Entry(solution, index, scope));
  }

  getEntry(handle) {
    return this.entries.find((entry) => entry.handle === handle);
  }

  get excludedEntries() {
    return this.entries.filter((entry) => entry.excluded);
  }

  /** The excluded entries that can be put back without overwriting a draft from the single-solution page. */
  get restorableEntries() {
    return this.excludedEntries.filter((entry) => !entry.hasSingleDraft);
  }

  /** Return the entries as the server reads them, as if the `rows` of one item were confirmed. */
  serialize(rows = []) {
    const serializeEntry = (entry) => {
      const { handle, marks, receipts, comments, excluded } = entry;
      const confirmation = rows.find((row) => row.entry === entry)?.buildConfirmation();
      return { handle, marks, receipts, comments, excluded, ...confirmation };
    };
    return JSON.stringify(this.entries.map(serializeEntry));
  }

  /** Return the changed marks and the comments as text, for the user to copy if they cannot be saved. */
  formatEdits() {
    const formatEntry = (entry) => {
      const parts = [...Object.entries(entry.edits).map(([item, mark]) => `${item}: ${mark}`), ...entry.commentLines];
      return parts.length ? [`Solution ${entry.number}: ${parts.join(", ")}`] : [];
    };
    return this.entries.flatMap(formatEntry).join("\n");
  }
}
