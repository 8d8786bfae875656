"""Times any grading page with one script that runs inside Chromium."""

import json
import socketserver
import statistics
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urljoin

from playwright.sync_api import sync_playwright

from tests.bench._workload import MARKER
from tests.support.installation import find_chromium

READING_MS = 1000
CONFIRM_COUNT = 30
COLD_LOAD_COUNT = 5
WINDOW_STARTUP_MS = 1000
"""Chromium loads pages of its own for a new window, which compete with the first load for this long at most."""

# A solution counts as displayed after the first frame that has its text and an enabled confirm button.
TIMER_SCRIPT = """(() => {
  const config = %s;
  const waitForFrame = () => new Promise(requestAnimationFrame);
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const getSolutionNumber = () => document.querySelector(config.text)?.textContent.match(config.marker)?.[1];
  const getButton = () => document.querySelector(config.confirm);
  const isLoaded = () => performance.getEntriesByType("navigation")[0].domContentLoadedEventEnd > 0;
  const canConfirm = () => getButton()?.checkVisibility({ visibilityProperty: true }) && !getButton().disabled;
  const isReady = (previous) => isLoaded() && getSolutionNumber() && getSolutionNumber() !== previous && canConfirm();

  async function waitForSolution(previous) {
    const deadline = performance.now() + 120000;
    do {
      await waitForFrame();
      if (performance.now() > deadline) throw Error(`No solution appeared: ${document.body.innerText.slice(0, 500)}`);
    } while (!isReady(previous));
    await sleep(0);
    if (config.typeset && document.fonts.status === "loading") {
      await document.fonts.ready;
      return waitForSolution(previous);
    }
    const now = performance.now();
    if (config.typeset && !document.querySelector(`${config.text} math`)) throw Error("The maths is not typeset.");
    return now;
  }

  if (window === top) window.firstOnScreen = waitForSolution();
  window.timeConfirms = async ([count, readingMs]) => {
    const waits = [];
    while (waits.length < count) {
      if (readingMs) await sleep(readingMs);
      // Olygrade ignores a confirmation in a solution's first 500 ms, unless it was edited. Waiting would add a pause.
      if (getButton().ariaDisabled === "true") {
        getButton().form.querySelector("textarea").dispatchEvent(new InputEvent("input", { bubbles: true }));
      }
      const [solution, start] = [getSolutionNumber(), performance.now()];
      getButton().click();
      waits.push([Number(solution), (await waitForSolution(solution)) - start]);
    }
    return waits;
  };
})()"""


@dataclass(frozen=True)
class TimedPage:
    """A grading page's URL and CSS selectors, with one user's cookies."""

    url: str
    cookies: dict[str, str]
    text: str
    """The selector of the element that contains the solution."""
    confirm: str
    typeset: bool = False
    preamble: str = ""


class _ForbiddenHandler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            self.rfile.readline()
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


@contextmanager
def run_blocking_proxy():
    """Yield the URL of a loopback proxy that rejects every request."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _ForbiddenHandler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def require_chromium():
    return find_chromium() or sys.exit("This benchmark needs Chromium on PATH, or named in OLYGRADE_TEST_CHROMIUM.")


@contextmanager
def launch_chromium():
    """Yield a browser that can reach only loopback.

    It uses a proxy, since Playwright's routing would also disable the cache and delay every request.
    """
    with run_blocking_proxy() as proxy, sync_playwright() as playwright:
        flags = [f"--proxy-server={proxy}", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=require_chromium(), args=flags)


@contextmanager
def _open_page(browser, target, delay_ms=0):
    """Open `target` in a new profile. Yield the page, its display time in ms, and the bytes fetched except images."""
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        root = urljoin(target.url, "/")
        context.add_cookies([{"name": name, "value": value, "url": root} for name, value in target.cookies.items()])
        settings = {"text": target.text, "confirm": target.confirm, "typeset": target.typeset, "marker": MARKER}
        context.add_init_script(f"{target.preamble};{TIMER_SCRIPT % json.dumps(settings)}")
        page, urls, sizes = context.new_page(), {}, {}
        network = context.new_cdp_session(page)
        network.on("Network.requestWillBeSent", lambda e: urls.update({e["requestId"]: e["request"]["url"]}))
        network.on("Network.loadingFinished", lambda e: sizes.update({e["requestId"]: e["encodedDataLength"]}))
        network.send("Network.enable")
        page.wait_for_timeout(delay_ms)
        page.goto(target.url, wait_until="commit")
        display_ms = page.evaluate("firstOnScreen")
        page.wait_for_timeout(READING_MS)
        yield page, display_ms, sum(size for request, size in sizes.items() if "/figures/" not in urls.get(request, ""))


def time_page(browser, target, pauses):
    """Return the metrics of `target`, and the set of solutions that were graded.

    `pauses` maps a metric's name to the reading time before each confirmation, in milliseconds.
    """
    metrics, graded = {}, set()
    for name, delay_ms in {"cold_ms": 0, "cold_idle_browser_ms": WINDOW_STARTUP_MS}.items():
        loads = []
        for _ in range(COLD_LOAD_COUNT):
            with _open_page(browser, target, delay_ms) as (_, *load):
                loads.append(load)
        display_ms, size = map(statistics.median, zip(*loads, strict=True))
        metrics |= {name: round(display_ms, 1), "cold_bytes": int(size)}
    with _open_page(browser, target) as (page, _, _):
        for name, reading_ms in pauses.items():
            solutions, latencies = zip(
                *page.evaluate("(args) => timeConfirms(args)", [CONFIRM_COUNT, reading_ms]), strict=True
            )
            metrics[name] = round(statistics.median(latencies), 1)
            graded.update(solutions)
    return metrics, graded
