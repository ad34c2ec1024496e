"""The product's settings, with what makes tests quick. conftest.py prepares the environment first."""

from datetime import timedelta

from console.settings import *  # noqa: F403
from console.settings import DATABASES, RECOVERY_HOME

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Tests move the clock by days under a signed-in visitor.
RECOVERY_SESSION_IDLE = RECOVERY_SESSION_LIFE = timedelta(days=365)
SESSION_COOKIE_AGE = int(RECOVERY_SESSION_IDLE.total_seconds())
WHITENOISE_AUTOREFRESH = True  # Otherwise every test client lists all static files first.

_database = DATABASES["default"]
_database["CONN_MAX_AGE"] = 0
if _database["ENGINE"].endswith("sqlite3"):
    # A file, because threads must see the same locking as in the product.
    _database["TEST"] = {"NAME": str(RECOVERY_HOME / "test.sqlite3")}
else:
    _database["OPTIONS"]["pool"]["max_size"] = 80  # Races start many threads at once.
