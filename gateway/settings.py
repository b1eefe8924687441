"""With no environment: SQLite in the data folder. docs/operation.md lists the variables."""

import os
import sys
from urllib.parse import urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from django.http.request import split_domain_port

from gateway import home


def _text(name: str) -> str:
    """Not through django-environ, which takes a secret that begins with $ for another variable's name."""
    return os.environ.get(name, "")


def _list(name: str) -> list[str]:
    return [item.strip() for item in _text(name).split(",") if item.strip()]


def _days(name: str) -> int:
    days = _text(name) or "30"
    if not days.isdecimal() or not 1 <= int(days) <= 10_000:
        raise ImproperlyConfigured(f"{name} must be a whole number from 1 to 10000.")
    return int(days)


HOME = home.prepared(_text("CANDOR_HOME") or "~/.candor")
REDIS_URL = _text("REDIS_URL")
STORAGE_DAYS = _days("CANDOR_STORAGE_DAYS")  # for stored responses and conversations
RECORD_DAYS = _days("CANDOR_RECORD_DAYS")
DEMO_URL = _text("CANDOR_DEMO_URL")  # `serve --demo` sets it for its workers
METRICS_TOKEN = _text("CANDOR_METRICS_TOKEN")

ALERT_URL, ALERT_SECRET = _text("CANDOR_ALERT_URL"), _text("CANDOR_ALERT_SECRET")
if ALERT_URL and not (ALERT_URL.startswith(("http://", "https://")) and ALERT_SECRET):
    raise ImproperlyConfigured("CANDOR_ALERT_URL must be an HTTP address, with a CANDOR_ALERT_SECRET to sign alerts.")

SECRET_KEY = _text("CANDOR_SECRET_KEY")
SECRET_KEY_FALLBACKS = _list("CANDOR_OLD_SECRET_KEYS")
if REDIS_URL and not REDIS_URL.startswith(("redis://", "rediss://")):
    raise ImproperlyConfigured("REDIS_URL must look like redis://:password@host:6379/0.")
if _text("DATABASE_URL"):
    if not SECRET_KEY:
        raise ImproperlyConfigured(
            "CANDOR_SECRET_KEY is not set. With DATABASE_URL, give every server the same long random one."
        )
    if not _text("DATABASE_URL").startswith(("postgres://", "postgresql://", "sqlite://")):
        raise ImproperlyConfigured("DATABASE_URL must look like postgres://user:password@host:5432/name.")
    try:
        DATABASES = {"default": environ.Env.db_url_config(_text("DATABASE_URL"))}
    except ValueError:
        raise ImproperlyConfigured("DATABASE_URL cannot be read. Percent-encode its password.") from None
else:
    SECRET_KEY = SECRET_KEY or home.own_secret_key(HOME)
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "candor.sqlite3"}}
DATABASES["default"]["OPTIONS"] = (
    {
        "transaction_mode": "IMMEDIATE",
        "timeout": 10,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
    }
    if "sqlite" in DATABASES["default"]["ENGINE"]
    else {"connect_timeout": 3, "tcp_user_timeout": 10_000}
) | DATABASES["default"].get("OPTIONS", {})

INSTALLED_APPS = [
    # Importing Daphne loads Twisted, which only `runserver` needs.
    *(["daphne"] if "runserver" in sys.argv else []),
    "console",  # before unfold, some of whose templates it extends
    "unfold.apps.BasicAppConfig",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "accounts",
    "routing",
    "telemetry",
    "gateway",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "accounts.audit.middleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
ROOT_URLCONF = "gateway.urls"
ASGI_APPLICATION = "gateway.asgi.application"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # so that nothing needs collecting
LOGIN_REDIRECT_URL = "/admin/"
UNFOLD = {
    "SITE_TITLE": "Candor",
    "SITE_HEADER": "Candor",
    "SITE_URL": None,
    "SITE_ICON": f"{STATIC_URL}console/icon.svg",
    "SITE_FAVICONS": [{"rel": "icon", "href": f"{STATIC_URL}console/icon.svg"}],
    "STYLES": [f"{STATIC_URL}console/console.css"],
    "SCRIPTS": [f"{STATIC_URL}console/console.js"],
    "COLORS": {
        "primary": {
            str(weight): f"oklch({lightness}% {chroma} 185)"
            for weight, lightness, chroma in zip(
                (50, 100, 200, 300, 400, 500, 600, 700, 800, 900, 950),
                (98, 95, 91, 85, 78, 68, 52, 46, 40, 34, 27),
                (0.01, 0.05, 0.09, 0.12, 0.13, 0.12, 0.09, 0.08, 0.07, 0.06, 0.04),
                strict=True,
            )
        }
    },
}
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["gateway.api.authentication.TokenAuthentication"],
    "DEFAULT_PARSER_CLASSES": ["gateway.api.parsing.Parser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "gateway.api.errors.respond",
    "NON_FIELD_ERRORS_KEY": "__all__",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Candor management API",
    "VERSION": "1",
    "COMPONENT_SPLIT_REQUEST": True,
    "COMPONENT_NO_READ_ONLY_REQUIRED": True,
}

PUBLIC_URL = _text("CANDOR_PUBLIC_URL").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if PUBLIC_URL and (_public.scheme not in ("http", "https") or not _public.hostname or _public.path):
    raise ImproperlyConfigured("CANDOR_PUBLIC_URL must look like https://llm.example.com, with no path.")
ALLOWED_HOSTS = _list("CANDOR_ALLOWED_HOSTS") or [split_domain_port(_public.netloc)[0] or "*"]
CSRF_FAILURE_VIEW = "gateway.misdirected.csrf_failure"
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL] if PUBLIC_URL else []
if _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_HSTS_SECONDS = 180 * 86400
SILENCED_SYSTEM_CHECKS = ["security.W021"]  # joining the browsers' HSTS preload list is for a domain's owner to choose
AUTHENTICATION_BACKENDS = ["accounts.logins.ThrottledBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

_log_level = (_text("CANDOR_LOG_LEVEL") or "warning").upper()
if _log_level not in ("INFO", "WARNING", "ERROR"):
    raise ImproperlyConfigured("CANDOR_LOG_LEVEL must be info, warning or error.")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "gateway.logs.JsonFormatter"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "json", "level": _log_level}},
    "root": {"handlers": ["console"], "level": "WARNING"},  # below this, libraries log addresses that hold keys
    "loggers": {
        "candor.requests": {"level": _log_level},
        "django.security.DisallowedHost": {"level": "CRITICAL"},  # no fault of Candor's; the caller is told the cure
    },
}
