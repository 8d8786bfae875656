"""A client that times each request under the name of its method and route, and checks that it succeeded."""

import json
import re
import time
from collections import defaultdict
from http.cookies import SimpleCookie
from pathlib import Path
from statistics import mean, median
from urllib.parse import urlencode, urljoin

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

from tests.bench._routes import format_operation, resolve_route

PAGES, API = "/campaigns/1/", "/api/campaigns/1/"


def summarize_latencies(latencies):
    """Return the first of `latencies`, the median of any others, and the mean of all."""
    first, *later = latencies
    return {"first_ms": round(first, 1), "ms": round(median(later or [first]), 1), "mean_ms": round(mean(latencies), 1)}


def _encode_form(fields):
    """Return the body and content type of a form. A Path is a file to upload."""
    if files := {k: SimpleUploadedFile(v.name, v.read_bytes()) for k, v in fields.items() if isinstance(v, Path)}:
        return encode_multipart(BOUNDARY, fields | files), MULTIPART_CONTENT
    return urlencode(fields, doseq=True), "application/x-www-form-urlencoded"


class TimedClient:
    """Wraps the ApiClient `client`, and appends milliseconds to `latencies[name]`. A `label` is added to the name."""

    def __init__(self, client, latencies):
        self.client, self.latencies, self.location = client, latencies, None

    @property
    def untimed(self):
        return TimedClient(self.client, defaultdict(list))

    def _send(self, method, url, body=None, content_type="application/json", *, label="", status=None):
        connection, headers = self.client.connection, self.client.headers
        connection.close()  # The server drops an idle connection.
        start = time.perf_counter()
        connection.request(method, url, body, headers | {"Content-Type": content_type})
        response = connection.getresponse()
        content, milliseconds = response.read(), (time.perf_counter() - start) * 1000
        connection.close()
        name = format_operation(method, resolve_route(url)) + (label and f" ({label})")
        text, self.location = content.decode(errors="replace"), response.getheader("Location")
        error = re.search(r'class="note error" role="alert">([^<]+)', text)
        is_expected = response.status == status if status else response.status < 300
        assert is_expected and not error, f"{name}: {response.status} {error[1] if error else text[:300]}"
        cookies = SimpleCookie("; ".join([headers["Cookie"], *response.headers.get_all("Set-Cookie", [])]))
        headers["Cookie"] = "; ".join(f"{key}={cookie.value}" for key, cookie in cookies.items())
        headers["X-CSRFToken"] = next(cookie.value for key, cookie in cookies.items() if "csrf" in key)
        self.latencies[name].append(milliseconds)
        return json.loads(text) if text and response.getheader("Content-Type") == "application/json" else text

    def get_page(self, path, **options):
        """Return the response to a GET of `path`, which is absolute or relative to the campaign's pages."""
        return self._send("GET", urljoin(PAGES, path), **options)

    def post_form(self, path, fields=None, *, status=302, **options):
        """Submit a form, and return the response. A refused form may also redirect, so check the next page."""
        response = self._send("POST", urljoin(PAGES, path), *_encode_form(fields or {}), status=status, **options)
        if self.location and self.location != "/sign-in/":
            self.untimed.get_page("/account/")
        return response

    def call_api(self, method, path, body=None, **options):
        """Return the response from `path`, which is absolute or relative to the campaign's API."""
        has_file = any(isinstance(value, Path) for value in (body or {}).values())
        payload = _encode_form(body) if has_file else [None if body is None else json.dumps(body)]
        return self._send(method, urljoin(API, path), *payload, **options)
