"""The web process, for any WSGI server. Under `asgi.py`, it also learns when a client has gone."""

import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "papayya.site.settings")
application = get_wsgi_application()
