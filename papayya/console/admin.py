from papayya.console.people import admin  # noqa: F401  (it registers the People pages)
