"""The web process of an installation whose worker and beat are processes of their own."""

import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "papayya.site.settings")
application = get_wsgi_application()
