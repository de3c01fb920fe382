"""The Django project: settings, URLs, the Celery app, and the conventions of the API and the admin."""
