"""Serves the maths fonts. gzip halves their size."""

import gzip
from functools import cache

from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_safe

from grading.markup.fonts import FONT_LOADERS

SECONDS_PER_YEAR = 365 * 24 * 3600


@cache
def load_compressed_font(name: str) -> bytes:
    return gzip.compress(FONT_LOADERS[name](), 6)


@require_safe
@cache_control(private=True, max_age=SECONDS_PER_YEAR, immutable=True)
def serve_font(request: HttpRequest, name: str) -> HttpResponse:
    if name not in FONT_LOADERS:
        raise Http404("There is no such font.")
    return HttpResponse(load_compressed_font(name), content_type="font/ttf", headers={"Content-Encoding": "gzip"})
