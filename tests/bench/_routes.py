"""Lists the product's routes, their methods and its commands, from the URL configuration and the commands package."""

import inspect
import os
import pkgutil
import re
from functools import cache
from urllib.parse import urlsplit

import django
from django.urls import get_resolver

from tests.support.data import ROOT

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


@cache
def _load_resolver():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    return get_resolver()


def _format_route(route):
    return "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", route).replace("{campaign_id}", "1")


def _list_methods(view):
    """Return the METHODS that `view` accepts. A function without `require_http_methods` is a form: GET and POST."""
    if view_class := getattr(view, "view_class", None):
        names = [name.upper() for name in view_class.http_method_names if hasattr(view_class, name)]
    else:
        view = inspect.unwrap(view, stop=lambda wrapper: "request_method_list" in wrapper.__code__.co_freevars)
        names = inspect.getclosurevars(view).nonlocals.get("request_method_list", ["GET", "POST"])
    return [method for method in METHODS if method in names]


def iter_operations(resolver=None, prefix=""):
    """Yield each method and route, such as `("GET", "/campaigns/1/solutions/{handle}/")`."""
    for entry in (resolver or _load_resolver()).url_patterns:
        route = prefix + str(entry.pattern)
        if hasattr(entry, "url_patterns"):
            yield from iter_operations(entry, route)
        else:
            yield from ((method, _format_route(route)) for method in _list_methods(entry.callback))


def format_operation(method, route):
    """Return the name of an operation's figures. A GET has only its route."""
    return route if method == "GET" else f"{method} {route}"


def resolve_route(url):
    return _format_route(_load_resolver().resolve(urlsplit(url).path).route)


def list_commands():
    return [module.name for module in pkgutil.iter_modules([ROOT / "grading/management/commands"])]
