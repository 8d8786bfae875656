// Which command a key press means.

import { discardComposition } from "./composition.js";
import { getLatinKey, isImeKey } from "./layout.js";

const KEYS = {
  enter: "confirm", s: "skip", b: "back", "!": "flag", "?": "keys",
  j: "next", arrowdown: "next", k: "previous", arrowup: "previous", n: "wanting", a: "scheme",
  f: "full", d: "zero", q: "partial", w: "partial", e: "partial",
  v: "restFull", z: "restZero", x: "clear", u: "undo", c: "note", t: "itemComment",
  " ": "scroll", r: "raw", m: "reasoning", l: "problemDown", h: "problemUp", i: "context", g: "figure", o: "open",
};
const VERDICTS = { enter: "answersRight", backspace: "answersWrong" };
// A held key must not confirm, skip or mark a run of things that nobody has read.
const REPEATABLE = new Set(["next", "previous", "scroll", "problemDown", "problemUp"]);

function commandOf(event, keyBefore) {
  const { target } = event;
  const key = getLatinKey(event);
  const name = KEYS[key];
  // Enter, Escape and the arrows belong to the input method, as does every key in a comment.
  if (isImeKey(event) && (key.length > 1 || target.matches("textarea"))) return null;
  if (event.ctrlKey || event.metaKey) return name === "confirm" ? [name] : null;
  if (target.matches("textarea")) return key === "escape" ? ["refocus"] : null;
  if (event.shiftKey && /^[a-z]$/.test(key)) return ["jump", key.toUpperCase()];
  // A Shift that is still down from a jump, a digit or the last solution gives no verdict.
  if (event.shiftKey && keyBefore === "Shift" && VERDICTS[key] && !target.matches("a, button, summary")) return [VERDICTS[key]];
  if (/^[\d.,]$/.test(key) && (key !== event.key || isImeKey(event))) return ["insert", key];
  if (!target.matches(".item input")) {
    if (/^[\d.,]$/.test(key)) return ["digit"];
    if (target.matches("a, button, summary") && (name === "confirm" || name === "scroll")) return null;
    // These scroll the pane that has the focus.
    if (target.matches(".pane, .items") && (key.startsWith("arrow") || name === "scroll")) return null;
  }
  if (name) return [name, name === "scroll" ? event.shiftKey : key];
  // Only letters are dropped: dropping the sign from -1 or the bar from 1/2 would leave another mark, not an error.
  return /^[\p{L}\p{M}]$/u.test(key) ? ["nothing"] : null;
}

export function onCommand(act) {
  let lastKey;
  document.addEventListener("keydown", (event) => {
    const keyBefore = lastKey;
    if (!event.repeat) lastKey = event.code.startsWith("Shift") ? "Shift" : event.key;
    // A held Enter would activate a focused button, or submit the form, again and again.
    if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) return event.preventDefault();
    if (event.target.closest("dialog") || document.querySelector("dialog[open]")) return;
    const [name, argument] = (!event.altKey && commandOf(event, keyBefore)) || [];
    if (!name) return;
    if (name !== "digit") event.preventDefault();
    if (!event.repeat || REPEATABLE.has(name)) act(name, argument);
    if (isImeKey(event)) discardComposition();
  });
}
