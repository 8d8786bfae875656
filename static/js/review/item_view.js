// The displayed item: its rows and their stacks, which of them have been seen, and undo.

import { buildRange } from "../evidence.js";
import { Row } from "./row.js";

const MIN_FORMULA_SCALE = 0.65;
const isUniform = (rows) => new Set(rows.map((row) => JSON.stringify(row.state))).size === 1;

function highlightPassages(list) {
  const ranges = [];
  for (const anchor of list.querySelectorAll(".excerpt [data-from]")) {
    const excerpt = anchor.closest(".excerpt");
    const range = buildRange(excerpt, anchor.dataset.from);
    if (!range) continue;
    ranges.push(range);
    for (const formula of excerpt.querySelectorAll("math")) if (range.intersectsNode(formula)) formula.classList.add("passage");
  }
  CSS.highlights?.set("passages", new Highlight(...ranges));
}

/** Shrink each formula that is wider than its row, so that its end, often the value, needs no scrolling. */
function fitFormulas(list) {
  const containers = [...list.querySelectorAll(".excerpt :is(.display, .wide)")];
  const scales = containers.map((container) => container.clientWidth / container.scrollWidth);
  for (const [index, scale] of scales.entries()) {
    if (scale < 1) containers[index].style.fontSize = `${Math.max(MIN_FORMULA_SCALE, scale * 0.97)}em`;
  }
}

export class ItemView {
  #history = [];

  constructor(container, html, batch) {
    container.innerHTML = html;
    this.criterion = container.querySelector(".criterion");
    this.id = this.criterion.dataset.item;
    this.list = container.querySelector(".items");
    const buildRow = (element) => new Row(element, batch.getEntry(element.dataset.handle), this.criterion);
    this.stacks = [...this.list.children].map((element) => [...element.children].map(buildRow));
    this.rows = this.stacks.flat();
    [this.current] = this.rows;
    fitFormulas(this.list);
    for (const stack of this.stacks) this.#setFolded(stack, isUniform(stack));
    highlightPassages(this.list);
  }

  get previousItemId() {
    return this.criterion.querySelector("[aria-current]").previousElementSibling?.value;
  }

  get visibleRows() {
    return this.rows.filter((row) => !row.row.hidden);
  }

  get includedRows() {
    return this.rows.filter((row) => !row.entry.excluded);
  }

  /** The rows that must be displayed before the item is confirmed. A folded stack is displayed by its first row. */
  get unseenRows() {
    return this.visibleRows.filter((row) => !row.isSeen && !row.entry.excluded);
  }

  get invalidRow() {
    return this.includedRows.find((row) => !row.marked);
  }

  findRow(element) {
    return this.rows.find((row) => row.row.contains(element));
  }

  #getStack(row) {
    return this.stacks.find((stack) => stack.includes(row));
  }

  #setFolded([first, ...others], isFolded) {
    if (!others.length) return;
    for (const row of others) row.row.hidden = isFolded;
    first.row.parentElement.classList.toggle("folded-stack", isFolded);
    first.row.querySelector("[aria-expanded]").ariaExpanded = String(!isFolded);
  }

  /** Unfold the current stack, or fold it unless its rows now differ. */
  toggleStack() {
    const stack = this.#getStack(this.current);
    const shouldFold = !stack.at(-1).row.hidden && isUniform(stack);
    this.#setFolded(stack, shouldFold);
    (shouldFold ? stack[0] : this.current).focus();
  }

  /** Display the entries' current states, and unfold each stack whose rows now differ. */
  loadRowStates() {
    for (const row of this.rows) row.loadState();
    for (const stack of this.stacks) if (!isUniform(stack)) this.#setFolded(stack, false);
    if (this.current.input === document.activeElement) this.current.input.select();
  }

  recordVisibility() {
    const bounds = this.list.getBoundingClientRect();
    if (!document.hidden) for (const row of this.rows) row.recordVisibility(bounds);
  }

  moveFocus(offset) {
    const { visibleRows, current } = this;
    (visibleRows[visibleRows.indexOf(current) + offset] ?? current).focus();
  }

  /** Record the rows' states, so that `undo` can return to them. */
  pushHistory() {
    this.#history.push({ focus: this.current, states: this.rows.map((row) => [row, row.state]) });
  }

  /** Apply `changes` to the current row, and to the rows that are folded under it. */
  update(changes) {
    for (const row of this.#getStack(this.current)) if (row === this.current || row.row.hidden) row.update(changes);
  }

  /** Give `mark` to the current row and to every included row below it. */
  markRemainingRows(mark) {
    for (const row of this.rows.slice(this.rows.indexOf(this.current))) if (!row.entry.excluded) row.update({ mark });
  }

  undo() {
    const { focus, states = [] } = this.#history.pop() ?? {};
    for (const [row, { mark, excluded }] of states) row.update({ mark, excluded });
    if (!focus) return;
    for (const stack of this.stacks) {
      if (!isUniform(stack) || stack.indexOf(focus) > 0) this.#setFolded(stack, false);
    }
    focus.focus();
  }
}
