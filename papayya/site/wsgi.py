"""The web process, for any WSGI server. Under `asgi.py`, it also learns when a client has gone."""

import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "papayya.site.settings")
application = get_wsgi_application()
get_resolver().url_patterns  # noqa: B018 (it imports every view)
gc.freeze()  # the collections that follow large requests then pass over all that was imported
