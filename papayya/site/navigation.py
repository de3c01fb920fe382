"""The admin's name and sidebar."""

from typing import Any

UNFOLD: dict[str, Any] = {
    "SITE_TITLE": "Papayya",
    "SITE_HEADER": "Papayya",
    "SITE_URL": None,
    "SHOW_HISTORY": False,
}
