// A short line that says what was just saved. It can cross a page load.

export function showStatus(text) {
  const line = document.getElementById("status");
  if (line) line.textContent = text;
}

export function appendStatus(text) {
  showStatus([document.getElementById("status")?.textContent, text].filter(Boolean).join(". "));
}

export function carryStatus(text) {
  sessionStorage.setItem("status", text);
}

showStatus(sessionStorage.getItem("status") ?? "");
sessionStorage.removeItem("status");
