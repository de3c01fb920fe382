"""Starts Django for `papayya up` and `papayya manage`, which run in the user's own project folder."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from pathlib import Path

import django
from django.core.exceptions import ImproperlyConfigured

from papayya.core.errors import Refused

_OUR_ROOT = Path(__file__).resolve().parents[2]


def start_django() -> None:
    """Load our settings and our apps, whatever the folder holds: `signals` and `replay` are common module names."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "papayya.site.settings"
    _forget_working_directory()
    try:
        import_module("papayya.site.settings")
        import_module("papayya.site.celery")
        _forget_working_directory()  # creating a Celery app puts it back, and first
        django.setup()
    except (ImproperlyConfigured, KeyError, ValueError) as error:  # a malformed URL raises any of these
        raise Refused(
            f"A setting cannot be used ({error}). Check DATABASE_URL, CELERY_BROKER_URL and the PAPAYYA_ variables.",
            code="bad_settings",
        ) from None


def _forget_working_directory() -> None:
    here = Path.cwd().resolve()
    if here != _OUR_ROOT:
        sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
