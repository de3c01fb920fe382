"""The real settings, in a home of their own. DATABASE_URL and CELERY_BROKER_URL choose the services, as in use."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="papayya-tests-")
_owner = os.getpid()
atexit.register(lambda: os.getpid() == _owner and shutil.rmtree(_home, ignore_errors=True))
os.environ["PAPAYYA_HOME"] = _home
os.environ["PAPAYYA_BROKER_PREFIX"] = f"{os.path.basename(_home)}:"
for _name in ("PAPAYYA_BASE_URL", "PAPAYYA_API_KEY"):
    os.environ.pop(_name, None)

from papayya.site.settings import *  # noqa: E402, F403
from papayya.site.settings import DATABASES, HOME  # noqa: E402

if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["TEST"] = {"NAME": str(HOME / "test.sqlite3")}  # a file, so that threads lock as in use
    DATABASES["default"]["OPTIONS"]["init_command"] += "PRAGMA synchronous=OFF;"
DATABASES["default"]["CONN_MAX_AGE"] = 0
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # no scan of the static files for each test client
