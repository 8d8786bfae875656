// The marks form: its items, running score and undo. The server recomputes everything that is shown here.

import { Item, UNIT, units } from "./item.js";
import { computeSchemeScore } from "./rubric.js";

const sum = (items) => items.reduce((total, item) => total + item.earned, 0);
const unmarked = (items) => items.filter((item) => !item.marked);

export class Sheet {
  constructor(form) {
    this.form = form;
    this.fullMark = units(form.dataset.fullMark);
    this.levels = [...form.querySelectorAll(".level")].map((element) => ({
      element,
      kind: element.dataset.kind,
      items: [...element.querySelectorAll(".item")].map((row) => new Item(row)),
    }));
    this.items = this.levels.flatMap((level) => level.items);
    const listItems = (kind) => this.levels.filter((level) => level.kind === kind).map((level) => level.items);
    this.schemes = [...listItems("scheme"), ...listItems("holistic")];
    this.answers = listItems("answers").flat();
    this.unscored = listItems("unscored").flat();
    [this.total] = listItems("total").flat(); // It is present only if someone gave a total with no breakdown.
    form.addEventListener("formdata", ({ formData }) => {
      if (this.total && !this.usesTotal) formData.delete(this.total.input.name);
    });
    this.option = this.items.find((item) => item.kind === "option");
    this.inUse = null; // The scheme that they last went to.
    this.history = [];
  }

  itemAt(element) {
    return this.items.find((item) => item.row.contains(element));
  }

  get visible() {
    return this.items.filter((item) => item.input.offsetParent);
  }

  // A right answer is the key's option, and a wrong one cannot be.
  keepInStep(changed) {
    const { option } = this;
    if (!option || !changed.marked) return;
    const [answer] = this.items;
    const { key } = option.row.dataset;
    if (changed === option) answer.input.value = option.mark === units(key) ? answer.row.dataset.points : "0";
    else if (answer.mark) option.input.value = key;
    else if (option.mark === units(key)) option.input.value = "";
  }

  // Records the marks as they stand, so that undo can return to them.
  remember() {
    this.history.push(this.items.map((item) => item.input.value));
  }

  undo() {
    const before = this.history.pop();
    const changed = this.items.filter((item, index) => before && item.input.value !== before[index]);
    for (const item of changed) item.input.value = before[this.items.indexOf(item)];
    return changed.includes(this.option) ? this.option : changed[0];
  }

  get answersSettle() {
    const parts = this.answers.filter((item) => item.kind === "answer");
    return parts.length > 0 && !unmarked(parts).length && sum(parts) === this.fullMark;
  }

  // A ruling must also mark every item on which the graders differ, even if the score does not depend on it.
  get lacking() {
    const { neededForScore } = this;
    if (neededForScore.includes(this.option)) return neededForScore;
    return this.items.filter((item) => neededForScore.includes(item) || (item.disputed && !item.marked));
  }

  // A complete breakdown replaces the total.
  get usesTotal() {
    return Boolean(this.total?.marked) && this.neededForBreakdown.length > 0;
  }

  // The items that would complete the grade.
  get neededForScore() {
    if (this.usesTotal) return [];
    const hasBreakdown = [...this.answers, ...this.schemes.flat()].some((item) => item.marked);
    return this.total && !hasBreakdown ? [this.total] : this.neededForBreakdown;
  }

  get neededForBreakdown() {
    const parts = unmarked(this.answers);
    if (parts.includes(this.option)) return [this.option]; // Its number marks the answer too.
    const { schemes } = this;
    if (parts.length || !schemes.length || this.answersSettle) return parts;
    if (schemes.some((steps) => !unmarked(steps).length)) return [];
    return unmarked(this.inUse ?? schemes.find((steps) => steps.some((step) => step.marked)) ?? schemes[0]);
  }

  paint() {
    for (const item of this.items) item.paint();
    const { lacking, answersSettle, usesTotal } = this;
    const scoreLevel = (level, assumeWorst = true) => computeSchemeScore(level.items, this.fullMark, assumeWorst);
    const scored = this.levels.filter((level) => level.kind !== "unscored");
    const best = scored
      .filter((level) => (level.kind === "total") === usesTotal)
      .reduce((a, b) => (scoreLevel(b).score > scoreLevel(a).score ? b : a));
    for (const level of scored) {
      const counts = !lacking.length && level === best;
      const blank = answersSettle && !level.items.some((item) => item.disputed) ? "not needed" : "";
      const isReplaced = level.kind === "total" && !this.neededForBreakdown.length;
      const subtotal = level.items.some((item) => item.marked) ? scoreLevel(level, counts).score / UNIT : blank;
      const label = counts ? `${subtotal}, counts` : subtotal;
      level.element.classList.toggle("counts-now", counts);
      level.element.querySelector("[data-subtotal]").textContent = isReplaced ? "replaced" : label;
    }
    const { score, isCapped } = scoreLevel(best);
    this.form.querySelector("[data-total]").textContent = lacking.length ? "–" : score / UNIT;
    this.form.querySelector("[data-level]").textContent = lacking.length
      ? `${lacking.length} still to mark`
      : `from ${best.element.dataset.title.toLowerCase()}${isCapped ? ", capped" : ""}`;
  }
}
