// Replaces a gap in a very long solution with its next typeset part.

async function loadPart(button) {
  const gap = button.closest(".text-gap");
  if (gap.ariaBusy) return;
  gap.ariaBusy = "true";
  try {
    const response = await fetch(button.dataset.partUrl, { redirect: "error" });
    if (!response.ok) throw new Error(`status ${response.status}`);
    const html = await response.text();
    if (gap.contains(document.activeElement)) gap.closest(".pane")?.focus({ preventScroll: true });
    gap.outerHTML = html;
  } catch {
    gap.ariaBusy = null;
    gap.querySelector("[role=alert]").textContent = "It could not be loaded. Try again, or read the raw text.";
  }
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-part-url]");
  if (button) loadPart(button);
});
