// One solution's row for the displayed item.

import { Item, UNIT, units } from "../item.js";

export class Row extends Item {
  constructor(element, entry, criterion) {
    super(element);
    this.entry = entry;
    this.criterion = criterion;
    this.textarea = element.querySelector("textarea");
    this.suggested = element.dataset.suggested ?? "";
    // The server gives no receipt for a row that only the whole solution can justify.
    this.needsWhole = !element.dataset.receipt;
    this.isSeen = this.id in entry.marks;
    this.seenEdges = new Set();
    this.input.ariaLabel = `${this.kind === "option" ? "Option" : `Mark for ${this.id}`} of solution ${entry.number}`;
    this.textarea.ariaLabel = `Comment on ${this.id} of solution ${entry.number}`;
    element.querySelector(".row-number").textContent = entry.number;
    this.loadState();
  }

  /** Display the entry's mark and comment for this item. */
  loadState() {
    this.input.value = this.entry.edits[this.id] ?? this.suggested;
    this.textarea.value = this.entry.comments[this.id] ?? "";
    this.paint();
  }

  get state() {
    return { mark: this.input.value, comment: this.textarea.value, excluded: this.entry.excluded };
  }

  /** Apply `changes` to the row's state, and store it. A changed mark must be confirmed again. */
  update(changes) {
    const { entry, id } = this;
    const { mark, comment, excluded } = { ...this.state, ...changes };
    if (this.input.value !== mark) this.input.value = mark;
    if (this.textarea.value !== comment) this.textarea.value = comment;
    if (units(mark) !== units(entry.marks[id] ?? "")) delete entry.marks[id];
    this.#recordEdit(mark);
    if (comment) entry.comments[id] = comment;
    else delete entry.comments[id];
    entry.excluded = excluded;
    entry.store();
    this.paint();
  }

  #recordEdit(mark) {
    const { key, answer, answerPoints } = this.criterion.dataset;
    // An option also decides its answer part, which the single-solution page has a field for.
    const edits = { [this.id]: mark, ...(answer && { [answer]: units(mark) === units(key) ? answerPoints : "0" }) };
    if (units(mark) !== units(this.suggested)) Object.assign(this.entry.edits, edits);
    else for (const id of Object.keys(edits)) delete this.entry.edits[id];
  }

  /** Return the entry's `marks` and `receipts` with this row confirmed. */
  buildConfirmation() {
    const { marks, receipts } = this.entry;
    return {
      marks: { ...marks, [this.id]: String(this.mark / UNIT) },
      receipts: this.needsWhole ? receipts : { ...receipts, [this.id]: this.row.dataset.receipt },
    };
  }

  confirm() {
    Object.assign(this.entry, this.buildConfirmation()).store();
  }

  /** Record which edges of the row lie between `top` and `bottom`. It is seen once both have. */
  recordVisibility({ top, bottom }) {
    if (this.isSeen || this.needsWhole || this.row.hidden) return;
    const box = this.row.querySelector(".evidence-column").getBoundingClientRect();
    for (const edge of ["top", "bottom"]) if (box[edge] >= top - 1 && box[edge] <= bottom + 1) this.seenEdges.add(edge);
    this.isSeen = this.seenEdges.size === 2;
  }

  focus({ block = "nearest" } = {}) {
    this.input.focus({ preventScroll: true });
    this.input.select();
    this.row.scrollIntoView({ block });
  }

  paint() {
    super.paint();
    const { excluded } = this.entry;
    this.row.classList.toggle("excluded", excluded);
    this.row.classList.toggle("whole-seen", this.needsWhole && this.isSeen);
    this.row.querySelector('[data-do="clear"] span').textContent = excluded ? "Pulled out" : "Pull out";
    this.input.readOnly = excluded;
    this.textarea.hidden = !this.textarea.value && document.activeElement !== this.textarea;
  }
}
