// Marking one solution, for a grade or a ruling: what each command does to the sheet.

import { showEvidence } from "./evidence.js";
import { Sheet } from "./sheet.js";

export class Marking {
  constructor(form, changed) {
    this.form = form;
    this.sheet = new Sheet(form);
    this.note = form.querySelector("footer textarea");
    this.changed = () => {
      this.sheet.paint();
      changed();
    };
    this.typing = false;
  }

  start() {
    const { sheet } = this;
    sheet.paint();
    const { visible } = sheet;
    const scored = visible.filter((item) => !sheet.unscored.includes(item));
    // What the rules have decided needs a person least.
    const first = visible.includes(sheet.option)
      ? sheet.option
      : (this.wanting[0] ?? scored.find((item) => item.judged) ?? scored[0] ?? visible[0]);
    this.form.querySelector(".items").scrollTop = 0;
    first.focus();
  }

  // What needs a person most: where the suggestion is unsure, and then what is still to mark.
  get wanting() {
    const { visible, lacking } = this.sheet;
    return [...new Set([...visible.filter((item) => item.unsure), ...lacking])];
  }

  // Why it cannot be confirmed yet, with the focus on the cause.
  hindrance() {
    const faulty = this.sheet.items.find((item) => item.fault);
    const [lacking] = this.sheet.lacking;
    (faulty ?? lacking)?.focus();
    if (faulty) return faulty.fault;
    if (lacking?.kind === "option") return "Give the number of the option that its answer equals, or 0 for none.";
    if (lacking?.disputed) return `The graders differ on ${lacking.id}, so it needs a mark.`;
    if (lacking) return `${lacking.id} is still to mark.`;
    if (!this.note?.required || this.note.value.trim()) return "";
    this.note.focus();
    return "Give a reason for the ruling.";
  }

  refocus() {
    this.current.focus();
  }

  set(item, value) {
    this.sheet.remember();
    item.input.value = value;
    this.sheet.keepInStep(item);
    this.typing = false;
    item.focus();
    this.changed();
  }

  move(by) {
    const { visible } = this.sheet;
    (visible[visible.indexOf(this.current) + by] ?? this.current).focus();
  }

  // From one doubt to the next. From any other item it is one down, so that a run of marks lands where it is meant to.
  moveOn() {
    const { visible } = this.sheet;
    const { current, wanting } = this;
    const later = visible.slice(visible.indexOf(current) + 1);
    ((current.unsure && later.find((item) => wanting.includes(item))) || later[0] || current).focus();
  }

  // On the options, right and wrong are said of the answer.
  markAndMove(full) {
    const item = this.current.kind === "option" ? this.sheet.items[0] : this.current;
    this.set(item, full ? item.bestMark : "0");
    this.moveOn();
  }

  markRest(full) {
    const { sheet } = this;
    if (sheet.lacking.length) sheet.remember();
    for (let [item] = sheet.lacking; item; [item] = sheet.lacking) {
      item.input.value = full ? (item.row.dataset.key ?? item.bestMark) : "0";
      sheet.keepInStep(item);
    }
    this.refocus();
    this.changed();
  }

  // Whether there were any to mark. Steps, and marks that are already there, are left alone.
  markAnswers(right) {
    const { sheet } = this;
    const blank = sheet.items.filter((item) => item.kind === "answer" && item.mark === null);
    if (!blank.length) return false;
    sheet.remember();
    for (const item of blank) {
      item.input.value = right ? item.row.dataset.points : "0";
      sheet.keepInStep(item);
    }
    this.changed();
    return true;
  }

  commands = {
    next: () => this.move(1),
    previous: () => this.move(-1),
    jump: (letter) => this.sheet.items.find((item) => item.row.dataset.letter === letter)?.focus(),
    wanting: () => {
      const { wanting } = this;
      (wanting[wanting.indexOf(this.current) + 1] ?? wanting[0])?.focus();
    },
    scheme: () => {
      const { schemes } = this.sheet;
      const here = schemes.findIndex((steps) => steps.includes(this.current));
      const [first] = schemes[(here + 1) % schemes.length] ?? [];
      first?.focus();
      first?.row.parentElement.scrollIntoView({ block: "start" });
    },
    full: () => this.markAndMove(true),
    zero: () => this.markAndMove(false),
    partial: (key) => {
      const mark = this.current.partial(key);
      if (!mark) return;
      this.set(this.current, mark);
      this.moveOn();
    },
    insert: (character) => {
      const { input } = this.current;
      if (document.activeElement !== input) this.refocus();
      this.willType(input);
      input.setRangeText(character, input.selectionStart, input.selectionEnd, "end");
      this.typed(input);
    },
    restFull: () => this.markRest(true),
    restZero: () => this.markRest(false),
    clear: () => this.current.input.value && this.set(this.current, ""),
    undo: () => {
      const item = this.sheet.undo();
      if (!item) return;
      this.typing = false;
      item.focus();
      this.changed();
    },
    note: () => this.note?.focus(),
    itemComment: () => this.current.row.querySelector("textarea")?.focus(),
    unfold: () => this.form.querySelector(".items").classList.add("unfolded"),
  };

  clicked(target) {
    if (target.matches("textarea")) return;
    const item = this.sheet.itemAt(target);
    const choice = target.closest("[data-choice], [data-mark]");
    if (item && choice) this.set(item, choice.dataset.choice ?? choice.dataset.mark);
    else if (item && (target === item.input || getSelection().isCollapsed)) item.focus();
  }

  focused(target) {
    const item = this.sheet.itemAt(target);
    this.typing = false;
    if (!item) return;
    if (item !== this.current) showEvidence(item.row);
    this.current = item;
    const scheme = this.sheet.schemes.find((steps) => steps.includes(item));
    if (!scheme || scheme === this.sheet.inUse) return;
    this.sheet.inUse = scheme;
    this.sheet.paint();
  }

  willType(target) {
    if (!target.matches("textarea") && !this.typing) this.sheet.remember();
    this.typing = true;
  }

  typed(target) {
    const item = target.matches("textarea") ? null : this.sheet.itemAt(target);
    if (item) this.sheet.keepInStep(item);
    // One digit is a whole option, so the next replaces it.
    if (item?.kind === "option" && item.choices.length <= 10) {
      item.input.select();
      this.typing = false;
    }
    this.changed();
  }
}
