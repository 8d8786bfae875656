// Focuses the link to the next practice solution. `autofocus` cannot, because the panes are hidden until desk.js runs.

document.querySelector("[data-next-practice]")?.focus();
