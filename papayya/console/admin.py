"""Staff accounts. A role holds in all of a person's projects, so only a superuser manages them."""

from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from unfold.admin import ModelAdmin
from unfold.forms import AdminPasswordChangeForm, UserChangeForm, UserCreationForm
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget, UnfoldAdminRadioSelectWidget

from papayya.ledger import audit
from papayya.ledger.models import Project
from papayya.site.admin.access import GROUPS, actor_of, role_of
from papayya.site.admin.display import badge, when

_ROLES = {
    "viewer": "reads items, previews cohorts and downloads fixtures",
    "triager": "also acknowledges, dismisses and flags",
    "releaser": "also releases, pauses, cancels and reviews",
    "administrator": "also manages keys, the rate card, the quota and alerts",
}

admin.site.unregister([User, Group])


class _Access(forms.Form):
    role = forms.ChoiceField(
        choices=[(name, f"{name}: {_ROLES[name]}") for name in GROUPS], widget=UnfoldAdminRadioSelectWidget
    )
    member_of = forms.ModelMultipleChoiceField(
        Project.objects.order_by("name"),
        label="Projects",
        required=False,
        widget=UnfoldAdminCheckboxSelectMultipleWidget,
    )


class _Creation(_Access, UserCreationForm):
    pass


class _Change(_Access, UserChangeForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        role = "administrator" if self.instance.is_superuser else role_of(self.instance)
        self.initial.update(role=role, member_of=self.instance.projects.all())


@admin.register(User)
class PeopleAdmin(UserAdmin, ModelAdmin):
    intro = "Each person has one role, and sees only their own projects."
    form, add_form, change_password_form = _Change, _Creation, AdminPasswordChangeForm
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "role", "member_of")}),)
    fieldsets = (
        (None, {"fields": ("username", "password", "email", "role", "member_of", "is_active", "is_superuser")}),
    )
    change_list_template = "admin/console/people.html"
    list_display = ("username", "role", "member_of", "last_seen")
    list_filter = ()
    actions = None
    show_add_link = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups", "projects")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": "People"})

    def role(self, user: User) -> str:
        return badge(role_of(user) if user.is_active else "inactive", "plain")

    @admin.display(description="projects")
    def member_of(self, user: User) -> str:
        return "all" if user.is_superuser else ", ".join(project.name for project in user.projects.all())

    @admin.display(description="last login", ordering="last_login")
    def last_seen(self, user: User) -> str:
        return when(user.last_login)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        obj.is_staff = True
        super().save_model(request, obj, form, change)
        role, projects = form.cleaned_data["role"], set(form.cleaned_data["member_of"])
        for project in set(obj.projects.all()) - projects:
            audit.note(project, actor_of(request), "member.remove", obj.username)
        if {"role", "member_of"} & set(form.changed_data):
            for project in projects:
                audit.note(project, actor_of(request), "member.set", obj.username, role=role)
        for name in ("active", "superuser"):
            if f"is_{name}" in form.changed_data:
                everywhere = obj.is_superuser or "is_superuser" in form.changed_data
                for project in Project.objects.all() if everywhere else {*projects, *obj.projects.all()}:
                    detail = {name: form.cleaned_data[f"is_{name}"]}
                    audit.note(project, actor_of(request), f"member.{name}", obj.username, **detail)
        obj.projects.set(projects)
        obj.groups.set(Group.objects.filter(name=role))

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(getattr(request.user, "is_superuser", False))

    has_add_permission = has_change_permission = has_module_permission = has_view_permission

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # the audit log names people, so they are made inactive instead
