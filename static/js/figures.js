// Enlarges a figure on a page that shows a problem outside the desk.

import { enlarge } from "./zoom.js";

document.addEventListener("click", ({ target }) => {
  const image = target.closest("[data-zoom]")?.querySelector("img");
  if (image) enlarge(image.src);
});
