"""With no environment: SQLite in the data folder. docs/operation.md lists the variables."""

import sys

import environ
from django.core.exceptions import ImproperlyConfigured

from gateway import home

env = environ.Env()

HOME = home.prepared(env.str("CANDOR_HOME", "") or "~/.candor")
REDIS_URL = env.str("REDIS_URL", "")
DEMO_URL = env.str("CANDOR_DEMO_URL", "")  # `serve --demo` sets it for its workers

SECRET_KEY = env.str("CANDOR_SECRET_KEY", "")
SECRET_KEY_FALLBACKS = env.list("CANDOR_OLD_SECRET_KEYS", default=[])
if env.str("DATABASE_URL", ""):
    if not SECRET_KEY:
        raise ImproperlyConfigured(
            "CANDOR_SECRET_KEY is not set. With DATABASE_URL, give every server the same long random one."
        )
    DATABASES = {"default": env.db("DATABASE_URL")}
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
    "unfold",
    "django.contrib.admin",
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
ALLOWED_HOSTS = env.list("CANDOR_ALLOWED_HOSTS", default=["*"])
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # so that nothing needs collecting
LOGIN_REDIRECT_URL = "/admin/"
UNFOLD = {"SITE_TITLE": "Candor", "SITE_HEADER": "Candor", "SITE_URL": None}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"console": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
}
