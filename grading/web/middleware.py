"""Middleware for request limits, default response headers, sign-in and access errors."""

from collections.abc import Callable

from django.conf import settings
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.utils.deprecation import MiddlewareMixin

from grading.exceptions import Forbidden, LockTimeout, NotFound
from grading.web.errors import build_error_response
from grading.web.form_recovery import build_parent_url, build_restore_url

Handler = Callable[[HttpRequest], HttpResponseBase]


def make_request_guard(get_response: Handler) -> Handler:
    """Reject oversized bodies and query strings with NUL, and disable caching unless the view enables it."""

    def handle_request(request: HttpRequest) -> HttpResponseBase:
        content_length = request.META.get("CONTENT_LENGTH") or ""
        response: HttpResponseBase
        if str(content_length).isdecimal() and int(content_length) > settings.MAX_UPLOAD_BYTES:
            limit_gib = settings.MAX_UPLOAD_BYTES // 2**30
            response = build_error_response(
                request, 413, f"An upload can be up to {limit_gib} GiB. Split it, or use a command."
            )
        elif "%00" in request.META.get("QUERY_STRING", ""):
            response = build_error_response(request, 400, "The URL contains a NUL character.")
        else:
            response = get_response(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return handle_request


class SignInRequiredMiddleware(LoginRequiredMiddleware):
    """Require a sign-in, and afterwards return the user to a page, never to a URL that accepts only POST."""

    def handle_no_permission(self, request: HttpRequest, view_func: object) -> HttpResponseRedirect:
        next_url = (build_restore_url(request) or "/") if request.method == "POST" else request.get_full_path()
        return redirect_to_login(next_url)

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        # A preview is the response to a POST, so a browser that returns to its URL gets the page above it.
        is_navigation = request.method == "GET" and "text/html" in request.headers.get("Accept", "")
        if response.status_code == 405 and is_navigation and not request.path.startswith("/api/"):
            return HttpResponseRedirect(build_parent_url(request))
        return response


class AccessErrorMiddleware(MiddlewareMixin):
    """Convert `NotFound`, `Forbidden` and `LockTimeout` to 404, 403 and 503 responses."""

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponseBase | None:
        if isinstance(exception, NotFound | Forbidden):
            return build_error_response(request, 404 if isinstance(exception, NotFound) else 403, str(exception))
        if isinstance(exception, LockTimeout):
            return build_error_response(request, 503, str(exception))
        return None
