// Scores trial marks in an exam's preview. Nothing is sent to the server.

import { Sheet } from "./sheet.js";

const form = document.querySelector("#marks");
const sheet = new Sheet(form);

form.addEventListener("click", ({ target }) => {
  const choice = target.closest("[data-choice]");
  if (!choice) return;
  sheet.itemAt(choice).input.value = choice.dataset.choice;
  sheet.paint();
});
form.addEventListener("input", () => sheet.paint());
form.addEventListener("submit", (event) => event.preventDefault());
sheet.paint();
