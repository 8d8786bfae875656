"""Copies the app's stylesheets and fonts, and the site's script, into a site."""

from pathlib import Path

from django.contrib.staticfiles import finders

from grading.exports.site.site import Site
from grading.markup.fonts import FONT_LOADERS

STYLESHEETS = ("css/base.css", "css/prose.css", "css/results.css", "css/site.css")


def _read_static_file(name: str) -> bytes:
    return Path(str(finders.find(name))).read_bytes()


def copy_assets(site: Site) -> None:
    stylesheet = b"".join(map(_read_static_file, STYLESHEETS))
    site.write_file("assets/site.css", stylesheet.replace(b'url("/fonts/', b'url("'))
    site.write_file("assets/site.js", _read_static_file("js/site.js"))
    site.write_file("assets/icon.svg", _read_static_file("icon.svg"))
    for name, load_font in FONT_LOADERS.items():
        site.write_file(f"assets/{name}", load_font())
