from typing import Any

from django.conf import settings
from django.db import migrations, models


def copy_roles_from_groups(apps: Any, schema_editor: Any) -> None:
    """A person's highest group was their role in all of their projects. With no group, they could open none."""
    memberships = apps.get_model("ledger", "Membership").objects.using(schema_editor.connection.alias)
    roles = ["viewer", "triager", "releaser", "administrator"]
    for role in roles:
        memberships.filter(user__groups__name=role).update(role=role)
    memberships.filter(user__is_superuser=False).exclude(user__groups__name__in=roles).delete()


class Migration(migrations.Migration):
    dependencies = [
        ("ledger", "0001_initial"),
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        # The table is the one that Django made for `Project.members`.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Membership",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("project", models.ForeignKey("ledger.project", models.CASCADE, related_name="memberships")),
                        (
                            "user",
                            models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships"),
                        ),
                    ],
                    options={"db_table": "ledger_project_members", "unique_together": {("project", "user")}},
                ),
                migrations.AlterField(
                    model_name="project",
                    name="members",
                    field=models.ManyToManyField(
                        settings.AUTH_USER_MODEL, through="ledger.Membership", blank=True, related_name="projects"
                    ),
                ),
            ]
        ),
        migrations.AddField(
            model_name="membership", name="role", field=models.CharField(default="viewer", max_length=20)
        ),
        migrations.RunPython(copy_roles_from_groups, migrations.RunPython.noop),
    ]
