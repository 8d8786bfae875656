// One row of the marks form.

export const UNIT = 1e6;

// Whole millionths, so that sums are exact. Null for a blank, NaN for anything but a number.
export function units(text) {
  const plain = text.normalize("NFKC").trim().replace(/[,。]/, ".");
  if (!plain) return null;
  return /^(\d+\.?\d{0,6}|\.\d{1,6})$/.test(plain) ? Math.round(Number(plain) * UNIT) : NaN;
}

export class Item {
  constructor(row) {
    this.row = row;
    this.input = row.querySelector("input");
    this.id = row.dataset.item;
    this.kind = row.dataset.kind;
    this.points = units(row.dataset.points);
    this.isPenalty = "penalty" in row.dataset;
    this.limit = units(row.dataset.limit ?? "");
    this.bestOf = row.dataset.bestOf;
    this.unsure = row.classList.contains("unsure");
    this.disputed = "disputed" in row.dataset;
    this.judged = "suggested" in row.dataset && !row.querySelector(".check :is(.correct, .incorrect)");
    this.choices = [...row.querySelectorAll("[data-choice]")];
  }

  get mark() {
    return units(this.input.value);
  }

  get fault() {
    const { mark, points, id } = this;
    const most = this.row.dataset.points;
    if (mark === null) return "";
    const verb = this.kind === "deduction" ? "deducts" : "earns";
    const isRestricted = ["answer", "option"].includes(this.kind) || "restricted" in this.row.dataset;
    if (!isRestricted) return mark <= points ? "" : `${id} ${verb} from 0 to ${most}.`;
    if (this.choices.some((choice) => units(choice.dataset.choice) === mark)) return "";
    if (this.kind === "option") return "Give an option’s number, or 0 for none of them.";
    if (this.kind === "cap") return `${id} is 1 if the cap applies, and otherwise 0.`;
    const marks = this.choices.map((choice) => choice.dataset.choice);
    return `${id} ${verb} ${new Intl.ListFormat("en-GB", { type: "disjunction" }).format(marks)}.`;
  }

  // The mark that "full marks" gives. Like "zero", it never applies a deduction or a cap.
  get bestMark() {
    return this.isPenalty ? "0" : this.row.dataset.points;
  }

  get marked() {
    return this.mark !== null && !this.fault;
  }

  get earned() {
    return this.marked && this.kind !== "option" ? this.mark : 0;
  }

  partial(key) {
    return this.choices.find((choice) => choice.dataset.key === key)?.dataset.choice;
  }

  focus() {
    if (!this.input.offsetParent) this.row.closest(".items").classList.add("unfolded");
    this.input.focus({ preventScroll: true });
    this.input.select();
    this.row.scrollIntoView({ block: "nearest" });
  }

  paint() {
    const { suggested } = this.row.dataset;
    this.input.ariaInvalid = String(Boolean(this.fault));
    this.row.classList.toggle("changed", suggested !== undefined && this.marked && this.mark !== units(suggested));
    this.row.classList.toggle("unresolved", this.disputed && !this.marked);
    for (const choice of this.choices) {
      const chosen = units(choice.dataset.choice) === this.mark;
      if (this.kind === "option") choice.classList.toggle("chosen", chosen);
      else choice.ariaPressed = String(chosen);
    }
  }
}
