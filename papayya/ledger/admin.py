"""A project's settings: quota, keys, rate card and the audit log."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from papayya.core.text import clip, identifier
from papayya.ledger import audit, keys, quota
from papayya.ledger.costs import rates
from papayya.ledger.costs.prices import RATE_FIELDS
from papayya.ledger.models import ApiKey, AuditEntry, Project, Rate, Step
from papayya.site.admin.access import actor_of, chosen_project, project_of, require, role_of, switch_to
from papayya.site.admin.base import RecordAdmin, cleaned, operation, render, values_filter
from papayya.site.admin.display import badge, when

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SCOPES = {
    "record": "send records and signals",
    "read": "read items, and pull fixtures",
    "operate": "run, triage, release, and edit the rate card",
    "deploy": "upload code that this server will run",
    "work": "claim and run items, as papayya worker",
}


class QuotaForm(forms.Form):
    monthly_quota = forms.IntegerField(
        label="Items a month", required=False, min_value=0, max_value=2**31 - 1, help_text="Empty is unlimited."
    )


class KeyForm(forms.Form):
    name = forms.CharField(max_length=100, widget=forms.TextInput({"placeholder": "production"}))
    scopes = forms.MultipleChoiceField(
        choices=[(scope, f"{scope}: {_SCOPES[scope]}") for scope in ApiKey.SCOPES],
        initial=["record"],
        widget=forms.CheckboxSelectMultiple,
    )


def _price(label: str, **options: Any) -> forms.DecimalField:
    return forms.DecimalField(label=label, min_value=0, max_digits=12, decimal_places=6, **options)


class RateForm(forms.Form):
    model = forms.CharField(max_length=255)
    input = _price("Input")
    output = _price("Output")
    cached_input = _price("Cached input", required=False, help_text="Empty is the input rate.")
    cache_write = _price("Cache write", required=False, help_text="Empty is the input rate.")


@admin.register(Project)
class ProjectAdmin(RecordAdmin):
    sidebar = ("Settings", "Project", "tune")
    project_path = "pk"

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        require(request, "view")
        context = {}
        if project := chosen_project(request):
            members = project.members.filter(is_active=True).prefetch_related("groups").order_by("username")
            context = {
                "form": QuotaForm(initial={"monthly_quota": project.monthly_quota}),
                "used": quota.used(project),
                "remaining": quota.remaining(project),
                "members": [(member, role_of(member)) for member in members],
            }
        return render(request, "admin/ledger/project.html", "Project", **context)

    def change_view(self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any) -> HttpResponse:
        return redirect("admin:ledger_project_changelist")

    @operation("administer", detail=False)
    def set_quota(self, request: HttpRequest) -> str:
        quota.set_quota(project_of(request), cleaned(QuotaForm(request.POST))["monthly_quota"], actor=actor_of(request))
        return "Saved the quota."

    @operation("administer", detail=False)
    def create(self, request: HttpRequest) -> HttpResponse:
        if not getattr(request.user, "is_superuser", False):
            raise PermissionDenied("Only a superuser can create a project.")
        name = identifier(request.POST.get("name", "").strip(), "The name")
        fields = cleaned(forms.modelform_factory(Project, fields=["name"])({"name": name}))
        with transaction.atomic():
            project = Project.objects.create(**fields)
            audit.note(project, actor_of(request), "project.create", project)
        switch_to(request, project)
        messages.success(request, f'Created "{project}".')
        return redirect("admin:index")


@admin.register(ApiKey)
class KeyAdmin(RecordAdmin):
    sidebar = ("Settings", "API keys", "key")
    view_needs = "administer"
    intro = "A key belongs to this project, and can do only what its scopes allow."
    empty = "This project has no key yet. Create one to send it items."
    change_list_template = "admin/ledger/keys.html"
    ordering = ("-pk",)

    def listing(self, request: HttpRequest) -> dict[str, Any]:
        return {"form": KeyForm()}

    @operation("administer", detail=False)
    def create(self, request: HttpRequest) -> HttpResponse:
        key, secret = keys.create_key(project_of(request), **cleaned(KeyForm(request.POST)), actor=actor_of(request))
        # Not a redirect, which would have to keep the key somewhere on the way.
        use = "Set it as PAPAYYA_API_KEY where the SDK or the CLI runs."
        return self.render(request, "admin/secret.html", f'The key "{key.name}"', secret=secret, use=use)

    @operation("administer")
    def revoke(self, request: HttpRequest, key: ApiKey) -> str:
        keys.revoke_key(key, actor=actor_of(request))
        return f"Revoked {key}."


@admin.register(Rate)
class RateAdmin(RecordAdmin):
    sidebar = ("Settings", "Rate card", "payments")
    intro = "Dollars for a million tokens. Every cost is an estimate: tokens times these rates, or else list prices."
    empty = "The rate card is empty, so well-known models are estimated at their list prices, and others not at all."
    change_list_template = "admin/ledger/rates.html"
    own_parameters = ("edit",)
    ordering = ("model",)

    def listing(self, request: HttpRequest) -> dict[str, Any]:
        project, model = project_of(request), request.GET.get("edit", "")
        line = project.rates.filter(model=model).values(*RATE_FIELDS).first() or {}
        prices = {name: f"{price.normalize():f}" for name, price in line.items() if isinstance(price, Decimal)}
        latest = project.items.order_by("-created_at").values("pk")[:5_000]
        calls = Step.objects.filter(item__in=latest, billable=True, cost=None, input_tokens__isnull=False)
        return {
            "form": RateForm(initial={"model": model} | prices),
            "editing": bool(line),
            "unpriced": calls.exclude(model="").order_by("model").values_list("model", flat=True).distinct()[:20],
            "repricing": project.repricing_set.exists(),
        }

    @operation("administer", detail=False)
    def save(self, request: HttpRequest) -> HttpResponse:
        rate = rates.set_rate(project_of(request), actor=actor_of(request), **cleaned(RateForm(request.POST)))
        messages.success(request, f'Saved the rates of "{rate}". Its stored calls are being estimated again.')
        return redirect("admin:ledger_rate_changelist")

    @operation("administer")
    def remove(self, request: HttpRequest, rate: Rate) -> str:
        rates.remove_rate(rate.project, rate.model, actor=actor_of(request))
        return f'Removed "{rate}".'


@admin.register(AuditEntry)
class AuditAdmin(RecordAdmin):
    sidebar = ("Settings", "Audit log", "history")
    intro = "Who changed what, and when. Entries cannot be edited."
    list_display = ("time", "actor", "what", "about", "details")
    list_display_links = None
    list_filter = (values_filter("action"), values_filter("actor"))
    search_fields = ("subject__startswith",)
    search_help_text = "Search by subject, such as a release's id"
    sortable_by = ()
    ordering = ("-pk",)

    def time(self, entry: AuditEntry) -> str:
        return when(entry.at)

    @admin.display(description="action")
    def what(self, entry: AuditEntry) -> str:
        return badge(entry.action, "plain")

    @admin.display(description="subject")
    def about(self, entry: AuditEntry) -> str:
        if _UUID.fullmatch(entry.subject):
            return format_html('<a class="pp-mono" href="?q={0}" title="{0}">{1}</a>', entry.subject, entry.subject[:8])
        return entry.subject

    def details(self, entry: AuditEntry) -> str:
        return clip(", ".join(f"{name}: {_plain(value)}" for name, value in entry.detail.items()), 200)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{name} {_plain(inner)}" for name, inner in value.items()) + ")"
    if isinstance(value, list):
        return " ".join(map(_plain, value))
    return "none" if value is None else str(value)
