from __future__ import annotations

import typer

app = typer.Typer()


@app.command(
    add_help_option=False,  # Django answers --help, for each of its commands
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True, "allow_interspersed_args": False},
)
def manage(context: typer.Context) -> None:
    """Run a Django management command on the server's database.

    Example: papayya manage changepassword admin
    """
    from django.core.management import ManagementUtility

    from papayya.site.startup import start_django

    if context.args in ([], ["--help"], ["-h"]):
        typer.echo(context.get_help())
    start_django()
    utility = ManagementUtility(["papayya manage", *context.args])
    utility.execute()
