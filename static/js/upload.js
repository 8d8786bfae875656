// Sends a form's files with a progress bar, which a plain submit cannot show.

function send(form) {
  const bar = form.querySelector("progress");
  const refusal = form.querySelector(".error");
  const request = new XMLHttpRequest();
  const refuse = (text) => {
    refusal.textContent = text;
    bar.hidden = true;
    form.ariaBusy = null;
  };
  request.upload.onprogress = (event) => (bar.value = event.loaded / event.total);
  request.onerror = () => refuse("The upload was cut off, and nothing was changed. Try again.");
  request.onload = () => {
    if (request.status < 400 && request.responseURL !== location.href) return location.assign(request.responseURL);
    const cause = request.response?.querySelector("main p");
    refuse(cause?.textContent || `The server answered ${request.status}, and nothing was changed.`);
  };
  refusal.textContent = "";
  bar.hidden = false;
  request.open("POST", form.action);
  request.responseType = "document";
  request.send(new FormData(form));
}

for (const form of document.querySelectorAll("form[data-upload]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!form.ariaBusy) send(form);
  });
}
