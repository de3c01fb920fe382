"""What `papayya worker` and `papayya verify` load, as a web server loads `wsgi.py`."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
django.setup()

from shop.agents import extract  # noqa: E402, F401
