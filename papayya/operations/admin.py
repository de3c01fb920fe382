"""The Retention page. New settings can be saved only from their dry run."""

from __future__ import annotations

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from papayya.operations import retention
from papayya.operations.models import Retention
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.views import cleaned, operation, page, render


class RetentionForm(forms.ModelForm):
    class Meta:
        model = Retention
        fields = ("payload_days", "item_days")


@page("view")
def show(request: HttpRequest) -> HttpResponse:
    project = project_of(request)
    kept = retention.of(project)
    asked = request.GET if request.GET.keys() & set(RetentionForm.base_fields) else None
    form = RetentionForm(asked, initial=forms.model_to_dict(kept))
    return render(
        request,
        "admin/operations/retention.html",
        "Retention",
        kept=kept,
        form=form,
        dry_run=retention.dry_run(project, **form.cleaned_data) if form.is_valid() else None,
        purges=project.purges.order_by("-pk")[:10],
        purge_count=project.purges.count(),
    )


@operation("administer")
def save(request: HttpRequest) -> HttpResponse:
    days = cleaned(RetentionForm(request.POST))
    retention.change(project_of(request), actor=actor_of(request), **days)
    messages.success(
        request, "Saved. " + ("What is older goes within the hour." if any(days.values()) else "Everything is kept.")
    )
    return redirect("admin:operations_retention_changelist")
