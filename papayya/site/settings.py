"""Settings, all from the environment. With none set: SQLite in `./.papayya` and a broker in memory."""

import gc
import math
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from papayya import __version__
from papayya.core import limits
from papayya.site import signon
from papayya.site.admin.navigation import UNFOLD  # noqa: F401
from papayya.site.broker import cache_connection
from papayya.site.home import prepare_home, secret_key

# Batches make many short-lived dicts and few cycles. At the default of 700, collecting takes a tenth of the time.
gc.set_threshold(20_000)

env = environ.Env()
_PACKAGE = Path(__file__).resolve().parent.parent

HOME = Path(env.str("PAPAYYA_HOME", "") or ".papayya").expanduser().resolve()
PUBLIC_URL = env.str("PAPAYYA_PUBLIC_URL", "http://127.0.0.1:8585").rstrip("/")  # where people reach this server
AGENT_PYTHON = env.str("PAPAYYA_AGENT_PYTHON", "")
AGENT_THREADS = max(1, env.int("PAPAYYA_AGENT_THREADS", 1_000))  # the items that one child runs at a time
AGENT_ENV = [name.strip() for name in env.list("PAPAYYA_AGENT_ENV", default=[])]

DEBUG = env.bool("PAPAYYA_DEBUG", False)
SECRET_KEY = env.str("PAPAYYA_SECRET_KEY", "") or secret_key(HOME)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", urlsplit(PUBLIC_URL).hostname]
ALLOWED_HOSTS += env.list("PAPAYYA_ALLOWED_HOSTS", default=[])
CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
SESSION_COOKIE_NAME = "papayya_session"  # cookies ignore ports, and the user's own Django may be on this host too
CSRF_COOKIE_NAME = "papayya_csrf"
CSRF_FAILURE_VIEW = "papayya.console.unsent.csrf_failure"
if PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = urlsplit(PUBLIC_URL).netloc
    SECURE_REDIRECT_EXEMPT = [r"^(?!admin)"]  # clients behind the proxy use plain HTTP, and would not follow
    SECURE_HSTS_SECONDS = 24 * 60 * 60  # preload lists ask for a year, so this commits no domain to them
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

OUR_APPS = [
    "papayya.console",
    "papayya.ledger",
    "papayya.runner",
    "papayya.intake",
    "papayya.operations",
    "papayya.alerts",
    "signals",
    "recovery",
    "recovery.drift",
    "replay.releases",
    "replay.cases",
    "replay.audits",
    "replay.repairs",
]
INSTALLED_APPS = [
    "unfold",
    "unfold.contrib.filters",
    "django.contrib.admin",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "django_filters",
    "drf_spectacular",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    *OUR_APPS,
    "django.contrib.auth",  # after ours, so that our `changepassword` is the one found
]
MIDDLEWARE = [
    "papayya.site.middleware.request_id",
    "papayya.site.middleware.probes",
    "papayya.site.middleware.tidy_memory",
    "papayya.intake.refusals.count_refusals",
    "papayya.site.reads.ReadLimit",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "papayya.console.unsent.expired_logins",
    "allauth.account.middleware.AccountMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "papayya.site.urls"
APPEND_SLASH = False  # a redirect would turn a POST into a GET; the 404 names the route instead
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # The wheel carries the templates inside the package; a checkout has them beside it.
        "DIRS": [inside if (inside := _PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"],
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
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # served from the installed packages, so there is no collectstatic step
MEDIA_ROOT = HOME / "files"

if env.str("DATABASE_URL", ""):
    DATABASES = {"default": env.db_url("DATABASE_URL")}
else:
    DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": prepare_home(HOME) / "papayya.sqlite3"}}
DATABASES["default"] |= {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["ENGINE"] = "papayya.site.sqlite3"
    # Every `atomic` takes the write lock at once: a read that later became a write could fail as "locked".
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL;",
    }
elif DATABASES["default"]["ENGINE"].endswith("postgresql"):
    DATABASES["default"]["ENGINE"] = "papayya.site.postgresql"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "") or "memory://"
BROKER_PREFIX = env.str("PAPAYYA_BROKER_PREFIX", "papayya:")  # keeps our queues apart in a shared Redis

LEASE_SECONDS = env.float("PAPAYYA_LEASE_SECONDS", 10)  # a worker that is silent for longer loses its items
WEB_THREADS = env.int("PAPAYYA_WEB_THREADS", 8)  # the requests that one process serves at a time
READ_SECONDS = env.float("PAPAYYA_READ_SECONDS", 30) or math.inf  # how long a request may read; 0 is no limit
RATE_LIMIT = env.float("PAPAYYA_RATE_LIMIT", 500)  # requests a second for each key; 0 is no limit
CACHES: dict[str, Any] = {
    alias: {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "LOCATION": alias}
    for alias in ("default", "rates")
}
if CELERY_BROKER_URL.startswith(("redis:", "rediss:")):
    _location, _tls = cache_connection(CELERY_BROKER_URL)
    CACHES["rates"] = {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": _location,
        "KEY_PREFIX": f"{BROKER_PREFIX}rates",
        "OPTIONS": {"socket_timeout": 0.5, "socket_connect_timeout": 0.5, **_tls},
    }

DRIFT_SCAN_SECONDS = env.float("PAPAYYA_DRIFT_SCAN_SECONDS", 60)

EMAIL_URL = env.str("PAPAYYA_EMAIL_URL", "")  # with none, no email is sent
if EMAIL_URL:
    vars().update(env.email_url("PAPAYYA_EMAIL_URL"))
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = env.str("PAPAYYA_EMAIL_FROM", "papayya@localhost")

USE_I18N = False
TIME_ZONE = "UTC"
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
SOCIALACCOUNT_PROVIDERS = signon.providers(env)
SOCIALACCOUNT_ADAPTER = "papayya.console.people.signon.Adapter"
ACCOUNT_EMAIL_VERIFICATION = "none"  # the provider verifies addresses, and Papayya sends people no mail
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST_BYTES

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["papayya.ledger.authentication.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["papayya.site.api.scopes.HasScope"],
    "DEFAULT_THROTTLE_CLASSES": ["papayya.site.api.throttling.KeyRate"],
    "DEFAULT_PARSER_CLASSES": ["papayya.site.api.bodies.JsonParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "papayya.site.api.pagination.Pages",
    "DEFAULT_SCHEMA_CLASS": "papayya.site.api.schema.Schema",
    "EXCEPTION_HANDLER": "papayya.site.api.errors.handle",
    "UNICODE_JSON": False,  # ASCII output carries half a surrogate pair; UTF-8 cannot
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Papayya",
    "VERSION": __version__,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "POSTPROCESSING_HOOKS": [],  # enums stay inline, where equal field names in different apps cannot collide
}

_LOG_VALUES = env.bool("PAPAYYA_LOG_VALUES", False)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "papayya.site.logs.JsonLines", "values": _LOG_VALUES}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "root": {"handlers": ["stderr"], "level": env.str("PAPAYYA_LOG_LEVEL", "WARNING").upper()},
    "loggers": {
        "django": {"handlers": []},
        "django.request": {"level": "ERROR"},
        "httpx": {"level": "WARNING"},  # it would log the address of a webhook, which is often its password
        "httpcore": {"level": "WARNING"},
        "papayya.agents": {"level": "INFO" if _LOG_VALUES else "WARNING"},
    },
}
