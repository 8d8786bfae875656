// The marking desk: passes keys and clicks to the work on screen, and moves from one solution to the next.

import { endCooldown, isCoolingDown, startCooldown } from "./cooldown.js";
import { dropDraft, isDraftOutdated, restoreDraft, saveDraft } from "./drafts.js";
import { showEvidence } from "./evidence.js";
import { openFlag } from "./flag.js";
import { onCommand } from "./keys.js";
import { Marking } from "./marking.js";
import "./maths_font.js";
import { send, showTrouble } from "./server.js";
import { appendStatus, carryStatus, showStatus } from "./status.js";
import { Panes } from "./swap.js";
import { clearOpenForm, recordOpenForm } from "./unsaved.js";
import { showRaw, viewing } from "./viewing.js";
import { enlarge } from "./zoom.js";

const RENEW_MS = 60_000;
const SUBMITTING_COMMANDS = new Set(["confirm", "skip", "answersRight", "answersWrong"]);
const desk = document.querySelector(".desk");
let work; // A Marking; none on a solution's record.
let ready; // The next solution's panes, and the stamp by which the server knows whether they still hold.
let renewedAt;

function open() {
  const form = document.getElementById("marks");
  if (!form) return;
  const changed = () => {
    showTrouble({ message: "" });
    recordOpenForm(form, saveDraft(form));
    endCooldown(); // An edit shows that the solution has been seen.
  };
  renewedAt = Date.now();
  const isRestored = restoreDraft(form);
  if (isRestored) appendStatus("Your unconfirmed marks are restored");
  if (isDraftOutdated(form)) {
    showTrouble({ message: "A grade or ruling was added after you began. Your marks and reason are kept: check them against it." });
  }
  recordOpenForm(form, isRestored);
  work = new Marking(form, changed);
  work.start();
  startCooldown();
  const opened = work;
  // Once this one is on screen.
  if (form.dataset.ahead) requestAnimationFrame(() => setTimeout(() => getReady(opened)));
}

// If this fails, the next solution comes with the reply to their confirmation.
async function getReady(asked) {
  const current = () => work === asked && !asked.form.ariaBusy;
  const reply = current() && (await send(asked.form.dataset.ahead, asked.form).catch(() => null));
  if (!reply?.html || !current()) return;
  ready = { stamp: reply.stamp, panes: new Panes(reply.html) };
  ready.panes.layOut();
}

// The page moves on only when the server has answered. Until then nothing can change what was sent.
async function leave(url, { keepDraft = false } = {}) {
  const { form } = work;
  const request = send(url, form, { ready: ready?.stamp ?? "" });
  form.ariaBusy = "true"; // After `send`, whose FormData would first wait for the style that this changes.
  let reply;
  try {
    reply = await request;
  } catch (trouble) {
    form.ariaBusy = null;
    return showTrouble(trouble);
  }
  if (!keepDraft) dropDraft(form);
  clearOpenForm(form);
  if (!reply.html && !reply.ready) {
    carryStatus(reply.status);
    return location.assign(reply.location);
  }
  if (!reply.ready) ready?.panes.discard();
  (reply.ready ? ready.panes : new Panes(reply.html)).show();
  ready = null;
  if (location.pathname !== reply.location) history.replaceState(null, "", reply.location);
  showRaw(desk.classList.contains("show-raw"));
  showStatus(reply.status);
  open();
}

// Only while they are at work, so that a tab left open gives its solution back.
function renewLease() {
  const asked = work;
  const form = asked?.form;
  if (!form?.dataset.renew || form.ariaBusy || Date.now() - renewedAt < RENEW_MS) return;
  renewedAt = Date.now();
  send(form.dataset.renew, form).catch((trouble) => work === asked && !form.ariaBusy && showTrouble(trouble));
}

// It never confirms marks that were already there, since they may say the opposite.
function giveVerdict(right) {
  if (work.markAnswers(right)) commands.confirm();
  else showTrouble({ message: "No answer is left to mark. Enter confirms the marks as they stand." });
}

const commands = {
  answersRight: () => giveVerdict(true),
  answersWrong: () => giveVerdict(false),
  confirm: () => {
    const message = work.hindrance();
    return message ? showTrouble({ message }) : leave(work.form.getAttribute("action"));
  },
  skip: () => work.form.dataset.skip && leave(work.form.dataset.skip, { keepDraft: true }),
  back: () => work.form.querySelector("[data-back]")?.click(),
  abandon: () => {
    work.form.reset(); // The browser's Back button can restore this page as it is left.
    work.changed();
    dropDraft(work.form);
  },
  flag: openFlag,
  refocus: () => work.refocus(),
  digit: () => work.refocus(),
};

function act(name, argument) {
  if (SUBMITTING_COMMANDS.has(name) && isCoolingDown()) return;
  if (viewing[name]) viewing[name](argument);
  else if (work && !work.form.ariaBusy) (work.commands[name] ?? commands[name])?.(argument);
}

onCommand(act);

desk.addEventListener("click", (event) => {
  const button = event.target.closest("button, a[data-do]");
  if (event.detail > 1 && event.target.closest("#marks .actions")) {
    event.preventDefault(); // The second half of a double click would land on the next solution.
  } else if (button && "zoom" in button.dataset) {
    if (event.detail) work?.refocus();
    enlarge(button.querySelector("img").src);
  } else if (button?.dataset.do) {
    work?.focused(button);
    if (event.detail) work?.refocus(); // After a mouse click, Enter should confirm, not click again.
    act(button.dataset.do);
  } else if (work && !work.form.ariaBusy) {
    work.clicked(event.target);
    if (event.detail && event.target.closest("summary")) work.refocus();
  }
});

desk.addEventListener("focusin", ({ target }) => {
  if (work) work.focused(target);
  else if (target.matches(".item")) showEvidence(target);
});

desk.addEventListener("beforeinput", (event) => {
  if (work?.form.ariaBusy) event.preventDefault();
  else work?.willType(event.target);
});

desk.addEventListener("input", (event) => work?.typed(event.target));

desk.addEventListener("submit", (event) => {
  if (!work) return;
  event.preventDefault();
  act("confirm");
});

for (const type of ["keydown", "pointerdown", "wheel"]) addEventListener(type, renewLease, { passive: true });

desk.classList.remove("loading");
open();
