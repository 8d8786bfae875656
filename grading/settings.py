"""Settings. The environment variables are described in docs/running.md."""

import os
import re
import zlib
from pathlib import Path
from typing import Any

import dj_database_url
from django.utils.csp import CSP
from django.utils.functional import lazy

from grading.data_directory import get_data_directory, load_secret_key


def _parse_public_url(value: str) -> str:
    """Return the origin in `value` as browsers send it, or "" if `value` is blank. Exit if it is not an origin."""
    if not (url := value.strip().lower().rstrip("/")):
        return ""
    match = re.fullmatch(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?([/?#].*)?", url)
    if not match or not 0 < int(match[3] or 1) < 2**16:
        # `value` is not quoted, because it may contain a password.
        raise SystemExit(
            "OLYGRADE_URL must be http:// or https://, an ASCII host name and an optional port from 1 to 65535, "
            "such as https://grade.example.org."
        )
    scheme, host, port, suffix = match.groups()
    if suffix:
        raise SystemExit(
            f"OLYGRADE_URL must have no path, query or fragment, but ends in {suffix}. "
            "Give Olygrade a host name or port of its own, such as https://grade.example.org."
        )
    is_default_port = not port or int(port) == {"http": 80, "https": 443}[scheme]
    return f"{scheme}://{host}" if is_default_port else f"{scheme}://{host}:{int(port)}"


HOME = get_data_directory()
PROGRAM = os.environ.get("OLYGRADE_PROGRAM", "olygrade")
PUBLIC_URL = _parse_public_url(os.environ.get("OLYGRADE_URL", ""))
LEASE_SECONDS = 15 * 60
MAX_UPLOAD_BYTES = 2 * 2**30

# Lazy, so that commands which need no data (verify, help) create no directory.
SECRET_KEY = os.environ.get("OLYGRADE_SECRET_KEY") or lazy(load_secret_key, str)(HOME)
DEBUG = False
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if PUBLIC_URL:
    ALLOWED_HOSTS.append(re.sub(r"^https?://|:[0-9]+$", "", PUBLIC_URL))
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_REDIRECT_EXEMPT = ["^health/$"]
    SECURE_HSTS_SECONDS = 180 * 24 * 3600
SILENCED_SYSTEM_CHECKS = ["security.W021"]  # Putting a domain on browsers' preload list is for its owner to decide.
# Browsers share cookies between ports, so the demo would otherwise sign users out of their real installation.
_cookie_suffix = f"{zlib.crc32(bytes(HOME)):08x}"
SESSION_COOKIE_NAME = f"olygrade_session_{_cookie_suffix}"
CSRF_COOKIE_NAME = f"olygrade_csrf_{_cookie_suffix}"
CSRF_FAILURE_VIEW = "grading.web.errors.handle_csrf_failure"

INSTALLED_APPS = [
    "grading",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "grading.web.middleware.make_request_guard",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "grading.web.middleware.SignInRequiredMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",  # After the sign-in check, since it reads whole uploads.
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "grading.web.middleware.AccessErrorMiddleware",
]
SECURE_CSP = {
    **{directive: [CSP.NONE] for directive in ("default-src", "base-uri", "frame-ancestors")},
    **{
        directive: [CSP.SELF]
        for directive in ("script-src", "style-src", "img-src", "font-src", "connect-src", "form-action")
    },
    "style-src-attr": [CSP.UNSAFE_INLINE],  # MathML aligns its rows with style attributes.
}
ROOT_URLCONF = "grading.urls"

DATABASES: dict[str, Any] = {
    "default": {
        "ENGINE": "grading.db.sqlite3",
        "NAME": HOME / "olygrade.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # A deferred transaction that later writes fails at once on a lock, where this one waits.
            "transaction_mode": "IMMEDIATE",
            "timeout": 120,
            # Larger pages and fewer checkpoints, because writing solutions' texts dominates an import.
            "init_command": (
                "PRAGMA page_size=16384; PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; "
                "PRAGMA cache_size=-32000; PRAGMA wal_autocheckpoint=2000"
            ),
        },
    }
}
if _database_url := os.environ.get("DATABASE_URL"):
    if not _database_url.startswith("postgres"):
        raise SystemExit("DATABASE_URL must be a postgres:// URL. Unset it to use SQLite.")
    DATABASES["default"] = dj_database_url.parse(_database_url, conn_max_age=600, conn_health_checks=True) | {
        "ENGINE": "grading.db.postgresql"
    }

AUTH_USER_MODEL = "grading.Person"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign_in"
LOGIN_REDIRECT_URL = "home"
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000
FILE_UPLOAD_HANDLERS = ["grading.http.UploadHandler"]

# A wheel has templates/ and static/ inside the package; a checkout has them beside it.
_package_directory = Path(__file__).resolve().parent
_assets_directory = _package_directory if (_package_directory / "templates").is_dir() else _package_directory.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets_directory / "templates"],
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["grading.templatetags.grading_tags", "django.templatetags.static"],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets_directory / "static"]
WHITENOISE_USE_FINDERS = True

USE_I18N = False
TIME_ZONE = "UTC"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "grading.api.authentication.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "grading.api.negotiation.IgnoreAcceptNegotiation",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "UNICODE_JSON": False,  # An error may quote a lone surrogate, which must be escaped.
    "EXCEPTION_HANDLER": "grading.api.exceptions.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Olygrade",
    "DESCRIPTION": "Grade language models' olympiad solutions. Marks are decimal strings.",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Django logs the URL of every 4xx response, and the URL of a sign-in link is a secret.
    "loggers": {"django": {"handlers": [], "level": "ERROR"}},
}
