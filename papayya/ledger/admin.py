"""A project's settings: quota, keys, rate card and the audit log."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html, format_html_join

from papayya.core.errors import Refused
from papayya.core.text import clip
from papayya.ledger import keys, locks, projects, quota
from papayya.ledger.costs import rates
from papayya.ledger.costs.prices import RATE_FIELDS
from papayya.ledger.models import ApiKey, AuditEntry, Rate, Step
from papayya.site.admin.access import actor_of, allowed, chosen_project, project_of, switch_to
from papayya.site.admin.display import ago, badge, price, when
from papayya.site.admin.lists import RecordAdmin, button, column, link, values_filter
from papayya.site.admin.views import cleaned, operation, page, render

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
        label="Items a month", required=False, min_value=0, max_value=2**31 - 1, help_text="Leave empty for no limit."
    )


class KeyForm(forms.Form):
    name = forms.CharField(max_length=100, widget=forms.TextInput({"placeholder": "production"}))
    scopes = forms.MultipleChoiceField(
        choices=[(scope, f"{scope}: {_SCOPES[scope]}") for scope in ApiKey.SCOPES],
        initial=["record"],
        widget=forms.CheckboxSelectMultiple,
    )
    # The newest key when the page was drawn. A later one with this name shows that the form has been sent before.
    newest = forms.IntegerField(required=False, min_value=0, max_value=2**62, widget=forms.HiddenInput)


def _price(label: str, **options: Any) -> forms.DecimalField:
    return forms.DecimalField(label=label, min_value=0, max_digits=12, decimal_places=6, **options)


class RateForm(forms.Form):
    was = forms.CharField(required=False, strip=False, widget=forms.HiddenInput)  # the model whose line is edited
    model = forms.CharField(max_length=255)
    input = _price("Input")
    output = _price("Output")
    cached_input = _price("Cached input", required=False, help_text="Defaults to the input rate.")
    cache_write = _price("Cache write", required=False, help_text="Defaults to the input rate.")


@page("view")
def project_settings(request: HttpRequest) -> HttpResponse:
    context = {}
    if project := chosen_project(request):
        members = project.memberships.filter(user__is_active=True).select_related("user").order_by("user__username")
        context = {
            "form": QuotaForm(initial={"monthly_quota": project.monthly_quota}),
            "used": quota.used(project),
            "remaining": quota.remaining(project),
            "members": [(each.user, "superuser" if each.user.is_superuser else each.role) for each in members],
        }
    return render(request, "admin/ledger/project.html", "Project", **context)


@operation("administer")
def set_quota(request: HttpRequest) -> str:
    quota.set_quota(project_of(request), cleaned(QuotaForm(request.POST))["monthly_quota"], actor=actor_of(request))
    return "Saved the quota."


@operation("administer")
def create_project(request: HttpRequest) -> HttpResponse:
    if not getattr(request.user, "is_superuser", False):
        raise PermissionDenied("Only a superuser can create a project.")
    project = projects.create_project(request.POST.get("name", ""), actor=actor_of(request))
    switch_to(request, project)
    messages.success(request, f'Created "{project}".')
    return redirect("admin:index")


@operation("administer")
def rename_project(request: HttpRequest) -> str:
    projects.rename_project(project := project_of(request), request.POST.get("name", ""), actor=actor_of(request))
    return f'The project is now named "{project}".'


@admin.register(ApiKey)
class KeyAdmin(RecordAdmin):
    view_needs = "administer"
    intro = "A key belongs to this project, and can do only what its scopes allow."
    empty = "This project has no key yet. Create one to send it items."
    change_list_template = "admin/ledger/keys.html"
    list_display = (
        "name",
        column("key", lambda key: format_html("<code>{}…</code>", key.hint)),
        column("scopes", lambda key: format_html_join(" ", "{}", ([badge(scope, "plain")] for scope in key.scopes))),
        column("created", lambda key: ago(key.created_at)),
        "revoke",
    )
    list_display_links = None

    @admin.display(description="")
    def revoke(self, key: ApiKey) -> str:
        if key.revoked_at:
            return format_html("revoked {}", ago(key.revoked_at))
        return button(key, "revoke", "Revoke", confirm=f"Revoke {key}? Whatever uses it stops working at once.")

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        newest = project_of(request).keys.order_by("pk").values_list("pk", flat=True).last()
        return {"form": KeyForm(initial={"newest": newest or 0})}


@operation("administer")
def create_key(request: HttpRequest) -> HttpResponse:
    fields = cleaned(KeyForm(request.POST))
    newest = fields.pop("newest")
    with transaction.atomic():
        project = locks.lock_admission(project_of(request))
        if newest is not None and (made := project.keys.filter(name=fields["name"], pk__gt=newest).first()):
            raise Refused(
                f"The key {made} had been created already, so no other was made. A key is shown only once: "
                "if you did not copy it, revoke it and create another."
            )
        key, secret = keys.create_key(project, **fields, actor=actor_of(request))
    # Not a redirect, which would have to keep the key somewhere on the way.
    use = "Set it as PAPAYYA_API_KEY where the SDK or the CLI runs."
    return render(request, "admin/secret.html", f'The key "{key.name}"', secret=secret, use=use)


@operation("administer", ApiKey.objects)
def revoke_key(request: HttpRequest, key: ApiKey) -> str:
    keys.revoke_key(key, actor=actor_of(request))
    return f"Revoked {key}."


@admin.register(Rate)
class RateAdmin(RecordAdmin):
    intro = "Dollars per million tokens. Costs are estimated from these rates, or from list prices for other models."
    empty = "The rate card is empty. Well-known models use their list prices, and other models get no estimate."
    change_list_template = "admin/ledger/rates.html"
    own_parameters = ("edit",)
    list_display = (
        "model",
        column("input", lambda rate: price(rate.input)),
        column("output", lambda rate: price(rate.output)),
        column("cached input", lambda rate: price(rate.cached_input)),
        column("cache write", lambda rate: price(rate.cache_write)),
    )
    list_display_links = None
    ordering = ("model",)

    def get_list_display(self, request: HttpRequest) -> Any:
        return (*self.list_display, "edit") if allowed(request, "administer") else self.list_display

    @admin.display(description="")
    def edit(self, rate: Rate) -> str:
        edit = link(f"?{urlencode({'edit': rate.model})}#rate", "Edit", "pp-button pp-small")
        return format_html("{} {}", edit, button(rate, "remove", "Remove", confirm=f"Remove the rates of {rate}?"))

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        project, model = project_of(request), request.GET.get("edit", "")
        line = project.rates.filter(model=model).values(*RATE_FIELDS).first() or {}
        prices = {name: f"{price.normalize():f}" for name, price in line.items() if isinstance(price, Decimal)}
        latest = project.items.order_by("-created_at").values("pk")[:5_000]
        calls = Step.objects.filter(item__in=latest, billable=True, cost=None, input_tokens__isnull=False)
        return {
            "form": RateForm(initial={"model": model, "was": model if line else ""} | prices),
            "editing": bool(line),
            "unpriced": calls.exclude(model="").order_by("model").values_list("model", flat=True).distinct()[:20],
            "repricing": project.repricing_set.exists(),
        }


@operation("administer")
def save_rate(request: HttpRequest) -> HttpResponse:
    project, fields = project_of(request), cleaned(RateForm(request.POST))
    was = fields.pop("was")
    with transaction.atomic():
        if was != fields["model"] and project.rates.filter(model=was).exists():
            if project.rates.filter(model=fields["model"]).exists():
                raise Refused(f'"{fields["model"]}" has a line already. Edit that one, or remove it first.')
            rates.remove_rate(project, was, actor=actor_of(request))
        rate = rates.set_rate(project, actor=actor_of(request), **fields)
    messages.success(request, f'Saved the rates of "{rate}". Its stored calls are being estimated again.')
    return redirect("admin:ledger_rate_changelist")


@operation("administer", Rate.objects)
def remove_rate(request: HttpRequest, rate: Rate) -> HttpResponse:
    rates.remove_rate(rate.project, rate.model, actor=actor_of(request))
    messages.success(request, f'Removed "{rate}".')
    return redirect("admin:ledger_rate_changelist")


@admin.register(AuditEntry)
class AuditAdmin(RecordAdmin):
    intro = "Who changed what, and when. Entries cannot be edited."
    list_display = (
        column("time", lambda entry: when(entry.at)),
        "actor",
        column("action", lambda entry: badge(entry.action, "plain")),
        "about",
        "details",
    )
    list_display_links = None
    list_filter = (values_filter("action"), values_filter("actor"))
    search_fields = ("subject__startswith",)
    search_help_text = "Search by subject, such as a release's id"
    sortable_by = ()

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
