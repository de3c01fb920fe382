"""The People pages, which only a superuser opens, and the page on which anyone changes their own password."""

from __future__ import annotations

from typing import Any

from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html_join
from unfold.admin import ModelAdmin
from unfold.forms import UserCreationForm

from papayya.console.people import accounts
from papayya.console.people.forms import PasswordForm, PersonForm, role_fields, roles_in
from papayya.site.admin.access import actor_of
from papayya.site.admin.display import badge, when

_ROLES = (
    "A viewer reads items, previews cohorts and downloads fixtures. A triager also acknowledges, dismisses and flags. "
    "A releaser also releases, pauses, cancels and reviews. An administrator also manages the project's settings."
)

admin.site.unregister([User, Group, EmailAddress, SocialAccount, SocialApp, SocialToken])


@admin.register(User)
class PeopleAdmin(UserAdmin, ModelAdmin):
    intro = "A person has a role in each of their projects, and sees no other project."
    form, add_form, change_password_form = PersonForm, UserCreationForm, PasswordForm
    add_fieldsets = ((None, {"fields": ("username", "email", "password1", "password2")}),)
    fieldsets = ((None, {"fields": ("username", "password", "email", "is_active", "is_superuser")}),)
    change_list_template = "admin/console/people.html"
    list_display = ("username", "email", "roles", "logs_in_with", "last_seen")
    list_filter = ()
    actions = None
    show_add_link = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("memberships__project", "socialaccount_set")

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"title": "People"})

    def roles(self, user: User) -> str:
        if not user.is_active or user.is_superuser:
            return badge("superuser" if user.is_active else "inactive", "plain")
        held = [(badge(each.role, "plain"), each.project) for each in user.memberships.all()]
        return format_html_join(", ", "{} {}", held) or badge("no role yet", "warn")

    def logs_in_with(self, user: Any) -> str:
        ways = {"password": user.has_usable_password(), "sign-on": user.socialaccount_set.all()}
        return ", ".join(name for name, usable in ways.items() if usable)

    @admin.display(description="last login", ordering="last_login")
    def last_seen(self, user: User) -> str:
        return when(user.last_login)

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        roles = ("Role in each project", {"fields": tuple(role_fields()), "description": _ROLES})
        return (*super().get_fieldsets(request, obj), roles)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form: Any = self.form if obj else self.add_form
        return super().get_form(request, obj, change=change, form=type(form.__name__, (form,), role_fields()), **kwargs)

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        actor, before = actor_of(request), User.objects.filter(pk=obj.pk).first()
        had = accounts.projects_open_to(before) if before else []
        obj.is_staff = True
        super().save_model(request, obj, form, change)
        accounts.set_roles(obj, roles_in(form), actor=actor)
        if before:
            changes: dict[str, tuple[str, dict[str, Any]]] = {
                "username": ("rename", {"was": before.username}),
                "email": ("email", {}),
                "is_active": ("active", {"active": obj.is_active}),
                "is_superuser": ("superuser", {"superuser": obj.is_superuser}),
            }
            for field, (name, detail) in changes.items():
                if field in form.changed_data:
                    accounts.note(obj, actor, name, had, **detail)

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:
        if request.method != "POST":
            return super().user_change_password(request, id, form_url)
        with transaction.atomic():
            before = self.get_object(request, id)
            response = super().user_change_password(request, id, form_url)
            _note_new_password(request, before)
        return response

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(getattr(request.user, "is_superuser", False))

    has_add_permission = has_change_permission = has_module_permission = has_view_permission

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False  # the audit log names people, so they are made inactive instead


@admin.site.admin_view
def change_own_password(request: HttpRequest) -> HttpResponse:
    before = User.objects.get(username=request.user.get_username())
    response = admin.site.password_change(request)
    _note_new_password(request, before)
    return response


def _note_new_password(request: HttpRequest, before: Any) -> None:
    if user := User.objects.filter(pk=before.pk).exclude(password=before.password).first():
        accounts.note(user, actor_of(request), "password")
