from __future__ import annotations

from typing import Any

from django import forms
from unfold.forms import AdminPasswordChangeForm, UserChangeForm
from unfold.widgets import UnfoldAdminSelectWidget

from papayya.console.people import accounts
from papayya.ledger.models import Project
from papayya.site.admin.access import GROUPS


def role_fields() -> dict[str, forms.Field]:
    choices = [("", "no access"), *((role, role) for role in GROUPS)]
    return {
        f"role_{project.pk}": forms.ChoiceField(
            label=project.name, choices=choices, required=False, widget=UnfoldAdminSelectWidget
        )
        for project in Project.objects.order_by("name")
    }


def roles_in(form: forms.BaseForm) -> dict[Project, str]:
    """A project that was made after the form was drawn is not in it, and keeps its roles."""
    named = {project: f"role_{project.pk}" for project in Project.objects.all()}
    return {project: form.cleaned_data[name] for project, name in named.items() if name in form.data}


class PersonForm(UserChangeForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.update({f"role_{each.project_id}": each.role for each in self.instance.memberships.all()})
        self.fields["is_superuser"].help_text = "Can do everything in every project, and manages people and projects."
        self.fields["is_active"].help_text = "Turn this off to stop the person logging in."

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if not (data.get("is_superuser") and data.get("is_active")):
            accounts.require_another_superuser(self.instance)
        return data


class PasswordForm(AdminPasswordChangeForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields.pop("usable_password", None)  # a password can be replaced here, but not taken away
