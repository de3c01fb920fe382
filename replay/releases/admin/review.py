"""One item's diff, and the queue in which a person decides the results that need review."""

from __future__ import annotations

from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse

from papayya.core.errors import Refused
from papayya.core.record import OUTPUT
from papayya.core.text import counted
from papayya.site.admin.access import actor_of
from papayya.site.admin.display import url_of
from papayya.site.admin.views import is_key, operation, page, page_of, render
from replay.releases import controls
from replay.releases.models import Member, Release
from replay.releases.results import reports
from signals.models import STANDING_FLAG
from signals.naming import signals_of


@page("view", Release.objects)
def diff(request: HttpRequest, release: Release) -> HttpResponse:
    member = reports.find_member(release, request.GET.get("item", ""))
    record: Any = member.source.record.load() if hasattr(member.source, "record") else {}
    steps = reports.step_diff(member)
    crumbs = [
        ("Releases", reverse("admin:releases_release_changelist")),
        (f"Release {str(release)[:8]}", url_of(release)),
    ]
    context = {
        "input": [record["input"]] if "input" in record else [],
        "page": page_of(request, steps, 50),
        "output": next((step for step in reversed(steps) if step["label"] == OUTPUT), None),
        "signals": signals_of(member.source).filter(**STANDING_FLAG).reverse()[:3],
    }
    context |= _neighbours(request, member)
    return render(
        request,
        "admin/releases/diff.html",
        str(member.source),
        crumbs=crumbs,
        release=release,
        member=member,
        **context,
    )


def _neighbours(request: HttpRequest, member: Member) -> dict[str, Any]:
    """From an item that needs review or has had it, Next leads to those that still need it, and round again."""
    waiting = _waiting(member.release)
    if (member.verdict == Member.Verdict.NEEDS_REVIEW or member.doubt) and (left := waiting.count()):
        alike, after = waiting, _next(waiting, member)
    else:
        left, alike = (
            0,
            member.release.members.filter(verdict=member.verdict).select_related("source").order_by("source"),
        )
        after = alike.filter(source__gt=member.source_id).first()
    last = request.GET.get("last", "")  # the member that was decided just before this page
    decided = member.release.members.exclude(doubt="").filter(pk=last).first() if is_key(last) else None
    return {
        "in_review": bool(left or member.doubt),
        "left": left,
        "decided": member if member.doubt else decided,
        "previous": alike.filter(source__lt=member.source_id).last(),
        "next": after,
    }


def _waiting(release: Release) -> QuerySet[Member]:
    return release.members.filter(verdict=Member.Verdict.NEEDS_REVIEW).select_related("source").order_by("source")


def _next(waiting: QuerySet[Member], member: Member) -> Member | None:
    return waiting.filter(source__gt=member.source_id).first() or waiting.exclude(pk=member.pk).first()


@operation("release", Release.objects)
def review(request: HttpRequest, release: Release) -> HttpResponse | str:
    decision, key = request.POST.get("decision"), request.POST.get("member", "")
    if decision not in ("accept", "reject", *(["undo"] if key else [])):
        raise Refused("Choose accept or reject.")
    if not key:
        return _review_selected(request, release, accept=decision == "accept")
    one = release.members.filter(pk=key) if is_key(key) else release.members.none()
    member = get_object_or_404(one)
    if decision == "undo":
        if not controls.undo_review(release, one, actor=actor_of(request)):
            raise Refused(f"{member.source} has no decision to undo.")
        messages.success(request, f"{member.source} needs review again.")
        return redirect(_diff_url(member))
    if not controls.review(release, one, accept=decision == "accept", actor=actor_of(request)):
        member.refresh_from_db()
        if not member.doubt:
            raise Refused(f"{member.source} does not need review.")
        messages.warning(request, f"{member.source} had been {member.reason} already, and that stands.")
    return redirect(f"{_diff_url(_next(_waiting(release), member) or member)}&last={member.pk}")


def _diff_url(member: Member) -> str:
    return f"{url_of(member.release, 'diff')}?item={member.source.uuid}"


def _review_selected(request: HttpRequest, release: Release, *, accept: bool) -> str:
    members, keys = _waiting(release), [key for key in request.POST.getlist("_selected_action") if is_key(key)]
    if request.POST.get("select_across") != "1":
        members = members.filter(pk__in=keys)
    elif request.POST.get("shown") != str(members.count()):
        raise Refused("The items that need review have changed since you looked. Nothing was reviewed.")
    if not (settled := controls.review(release, members, accept=accept, actor=actor_of(request))):
        raise Refused("None of those items needs review.")
    rest = f" {len(keys) - settled:,} had been decided already." if len(keys) > settled else ""
    return f"{counted(settled, 'item')} now {'recovered' if accept else 'still not ok'}.{rest}"
