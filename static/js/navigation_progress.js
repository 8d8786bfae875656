// Shows a progress bar while the next page is slow to arrive. Only tabs and forms count: a link elsewhere may be a
// download, after which this page stays.

const progress = document.getElementById("navigation-progress");

function hideProgress() {
  progress.hidden = true;
}

window.navigation?.addEventListener("navigate", ({ sourceElement, destination }) => {
  progress.hidden = destination.sameDocument || !sourceElement?.closest("nav, form");
});
window.navigation?.addEventListener("navigateerror", hideProgress);
addEventListener("pageshow", hideProgress);
