// Sends a form. Every failure becomes a Trouble that says what to do.

const TIMEOUT_MS = 30_000;
const KEPT = "Your marks are still here.";

export class Trouble extends Error {
  constructor(message, link, code) {
    super(message);
    this.link = link;
    this.code = code;
  }
}

export function showTrouble({ message, link }) {
  const box = document.getElementById("trouble");
  const anchor = box.querySelector("a");
  box.hidden = !message;
  box.querySelector("span").textContent = message;
  anchor.hidden = !link;
  if (link) Object.assign(anchor, link);
}

export async function send(url, form, more = {}) {
  const { person, csrfCookie, signIn } = document.querySelector(".desk").dataset;
  // From the cookie each time, because signing in again in another tab changes it.
  const token = document.cookie.split("; ").find((pair) => pair.startsWith(`${csrfCookie}=`))?.split("=")[1];
  const response = await fetch(url, {
    method: "POST",
    body: new URLSearchParams([...new FormData(form), ...Object.entries({ person, ...more })]),
    headers: { Accept: "application/json", "X-CSRFToken": token ?? "" },
    redirect: "manual",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Trouble(`The server cannot be reached. ${KEPT} Try again once it is back.`);
  });
  if (response.type === "opaqueredirect") {
    const href = `${signIn}?next=${encodeURIComponent(location.pathname)}`;
    throw new Trouble(`You have been signed out. ${KEPT}`, { href, text: "Sign in again" });
  }
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  if (response.status === 409) {
    const { next } = form.dataset;
    const text = reply.code === "reassigned" ? "Go to the next" : "Carry on";
    throw new Trouble(reply.detail, next ? { href: next, text } : { href: "", text: "Reload" }, reply.code);
  }
  throw new Trouble(reply?.detail ? `${reply.detail} ${KEPT}` : `The server failed (${response.status}). ${KEPT} Try again.`);
}
