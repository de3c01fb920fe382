import os
from pathlib import Path

INSTALLED_APPS = ["shop", "replay"]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": Path(__file__).resolve().parents[1] / "shop.sqlite3",
        "OPTIONS": {"timeout": 120},
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
USE_TZ = True
PROVIDER_URL = os.environ.get("PROVIDER_URL", "http://127.0.0.1:8590")
