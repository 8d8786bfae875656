// The commands that only change what is in sight. They work on every page with panes.

import { showEvidenceAgain } from "./evidence.js";
import { enlarge } from "./zoom.js";

const byId = (id) => document.getElementById(id);
const scroll = (pane, pages) => pane.scrollBy(0, pane.clientHeight * pages);

export function showRaw(raw) {
  document.querySelector(".desk").classList.toggle("show-raw", raw);
  byId("solution").querySelector('[data-do="raw"]').ariaPressed = String(raw);
}

function unfold(details) {
  if (!details) return;
  details.open = !details.open;
  details.scrollIntoView({ block: details.open ? "start" : "nearest" });
}

export const viewing = {
  raw: () => {
    showRaw(!document.querySelector(".show-raw"));
    showEvidenceAgain();
  },
  keys: () => byId("keys").showModal(),
  scroll: (up) => scroll(byId("solution"), up ? -0.8 : 0.8),
  problemDown: () => scroll(byId("problem"), 0.5),
  problemUp: () => scroll(byId("problem"), -0.5),
  context: () => unfold(byId("problem").querySelector(".context")),
  reasoning: () => unfold(byId("solution").querySelector(".reasoning")),
  figure: () => enlarge(),
};
