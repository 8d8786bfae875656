// Follows the links of an unfinished search, and shows each step's progress and matches in place.

async function continueSearch() {
  for (let link; (link = document.getElementById("continue-search")); ) {
    link.hidden = true;
    const response = await fetch(link.href).catch(() => null);
    if (!response?.ok || response.redirected) {
      link.hidden = false;
      return;
    }
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const id of ["solution-count", "solution-list"]) {
      document.getElementById(id).replaceWith(page.getElementById(id));
    }
    history.replaceState(null, "", response.url);
  }
}

continueSearch();
