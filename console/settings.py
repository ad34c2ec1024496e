"""Settings for every way of running the console. docs/running.md lists the environment variables."""

from datetime import timedelta
from pathlib import Path

from console import environment, logs, mail, security

RECOVERY_HOME = environment.home()
RECOVERY_SWEEP_SECONDS = environment.seconds("RECOVERY_SWEEP_SECONDS", default=2)
RECOVERY_API_RATE = environment.count("RECOVERY_API_RATE", default=60_000)  # Requests a minute, for each token.
RECOVERY_WEBHOOK_HOSTS = environment.words("RECOVERY_WEBHOOK_HOSTS")
RECOVERY_SOURCE_ROOTS = [root for root in environment.text("RECOVERY_SOURCE_ROOTS").split(":") if root]
RECOVERY_AUDIT_KEY = environment.text("RECOVERY_AUDIT_KEY")
RECOVERY_AUDIT_KEY_FILE = Path(environment.text("RECOVERY_AUDIT_KEY_FILE") or RECOVERY_HOME / "audit-key")
RECOVERY_AUDIT_HEADS = Path(environment.text("RECOVERY_AUDIT_HEADS") or RECOVERY_HOME / "audit-heads")
REDIS_URL = environment.redis_url()
RECOVERY_METRICS_TOKEN = environment.text("RECOVERY_METRICS_TOKEN")

RECOVERY_BASE_URL = mail.base_url()
_smtp = mail.smtp()
EMAIL_HOST, EMAIL_PORT, DEFAULT_FROM_EMAIL = _smtp.host, _smtp.port, _smtp.sender
EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = _smtp.user, _smtp.password
EMAIL_USE_TLS, EMAIL_USE_SSL = _smtp.scheme == "smtp", _smtp.scheme == "smtps"
EMAIL_TIMEOUT = 15

DEBUG = environment.flag("RECOVERY_DEBUG")
SECRET_KEY = environment.secret_key(RECOVERY_HOME)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *environment.words("RECOVERY_ALLOWED_HOSTS")]
RECOVERY_CSRF_ORIGINS = environment.words("RECOVERY_CSRF_ORIGINS")
CSRF_TRUSTED_ORIGINS = [*RECOVERY_CSRF_ORIGINS]
if RECOVERY_BASE_URL:
    ALLOWED_HOSTS.append(security.host_of(RECOVERY_BASE_URL))
    CSRF_TRUSTED_ORIGINS.append(RECOVERY_BASE_URL)

RECOVERY_PROXIES = security.proxies()
RECOVERY_PRODUCTION = security.switch("RECOVERY_PRODUCTION")
RECOVERY_JSON_LOGS = logs.wants_json(default=RECOVERY_PRODUCTION)
if RECOVERY_PRODUCTION:
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 86_400
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

DATABASES = {"default": environment.database(RECOVERY_HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "recovery",
    "console.apps.Axes",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "console.requests.observed",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "recovery.api.problems.middleware",
    "console.requests.NeedsTheStore",
    "recovery.web.signing_in.sessions.Middleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "recovery.web.zones.middleware",
]

FILE_UPLOAD_HANDLERS = [
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "recovery.web.upload_handler.NamelessFileHandler",
]

ROOT_URLCONF = "console.urls"
WSGI_APPLICATION = "console.wsgi.application"
RECOVERY_CELERY_MODULE = "console.celery"

# A wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_package = Path(__file__).resolve().parent
_assets = _package if (_package / "templates").is_dir() else _package.parent

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["recovery.web.addresses", "recovery.web.tags", "recovery.web.log_tags"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    },
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True  # Serve the files where they lie, with no collectstatic step.

AUTH_USER_MODEL = "recovery.User"
LOGIN_URL = "login"
SESSION_COOKIE_NAME = "recovery_session"  # Cookies ignore ports, so Django's default collides with other local apps.
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
RECOVERY_REQUIRE_TOTP = security.switch("RECOVERY_REQUIRE_TOTP")
RECOVERY_SESSION_IDLE = security.period("RECOVERY_SESSION_IDLE_MINUTES", timedelta(minutes=1), default=120)
RECOVERY_SESSION_LIFE = security.period("RECOVERY_SESSION_HOURS", timedelta(hours=1), default=12)
SESSION_COOKIE_AGE = int(RECOVERY_SESSION_IDLE.total_seconds())

AXES_FAILURE_LIMIT = environment.count("RECOVERY_LOCKOUT_FAILURES", default=5)
AXES_COOLOFF_TIME = security.period("RECOVERY_LOCKOUT_MINUTES", timedelta(minutes=1), default=15)
AXES_HANDLER = "recovery.web.signing_in.lockout.Handler"
AXES_CLIENT_IP_CALLABLE = "recovery.web.signing_in.addresses.client_address"
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_FORM_FIELD = "username"
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True  # The audit log has the sign-ins.

RECOVERY_OIDC = security.provider()
if RECOVERY_OIDC:
    INSTALLED_APPS += [
        "console.apps.AllauthAccount",
        "allauth.socialaccount",
        "allauth.socialaccount.providers.openid_connect",
    ]
    SOCIALACCOUNT_ADAPTER = "recovery.web.signing_in.oidc.Adapter"
    SOCIALACCOUNT_PROVIDERS = security.allauth_providers()

# Django REST framework exempts its views from LoginRequiredMiddleware, so they need a default of their own.
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["rest_framework.authentication.SessionAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Recovery Console API",
    "DESCRIPTION": "Workers report and ask; people read and decide. Every error is an RFC 9457 problem with a `code`.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "POSTPROCESSING_HOOKS": [],
    "SORT_OPERATIONS": False,
}

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    },
}

USE_I18N = False
USE_TZ = True
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"},
        "json": {"()": logs.JsonFormatter},
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json" if RECOVERY_JSON_LOGS else "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # Django's own handlers drop a 500's traceback unless DEBUG is on.
        "django": {"handlers": [], "level": "WARNING"},
        "axes": {"level": "ERROR"},
        "django.request": {"level": "ERROR"},
        "console.requests": {"level": "INFO" if RECOVERY_JSON_LOGS else "WARNING"},
        "httpx": {"level": "WARNING"},  # Below that it logs each address, and a chat webhook's is a secret.
        "psycopg": {"level": "ERROR"},  # Whoever wanted the connection reports the failure.
        "recovery": {"level": "INFO"},
    },
}
