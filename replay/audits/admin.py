from __future__ import annotations

import json
from typing import Any

from django.contrib import admin
from django.db.models import Exists, OuterRef, Prefetch
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.utils.html import format_html

from papayya.core.errors import Refused
from papayya.core.text import counted, printable
from papayya.evidence.audit.tracediff import SECTIONS
from papayya.ledger.lookup import find_item
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.display import badge, labelled, url_of, when
from papayya.site.admin.lists import RecordAdmin, column
from papayya.site.admin.views import operation, page, render
from replay.audits import store
from replay.audits.forms import TermsForm, UploadForm
from replay.audits.models import Correction, SealedRun

_TONES = {"quarantined": "bad", "unaudited": "warn"}
_RUNS = SealedRun.objects.defer("report_text")
_BOUNDARY_FILES = {
    "input": "spec.json",
    "planning": "plan.json",
    "execution": "trace.jsonl",
    "grounding": "evidence/, provenance/",
    "verification": "verify.json",
    "packaging": "manifest.json, fingerprint.txt, run_meta.json",
    "replay": "replay/trace.jsonl",
}


def _state(run: SealedRun) -> str:
    return badge(run.state, _TONES.get(run.state, ""))


def _on_one_line(text: str) -> str:
    return format_html('<span class="pp-nowrap">{}</span>', text)


@admin.register(SealedRun)
class SealedRunAdmin(RecordAdmin):
    intro = "When a run is disputed: was the evidence damaged, or did the execution go wrong?"
    empty = "No run is kept yet. Upload one, or open an item and press Seal."
    buttons_on = {"item": "admin/audits/seal_button.html"}
    change_list_template = "admin/audits/list.html"
    list_display = (
        "name",
        column("result", _state, "state"),
        column("failed at", lambda run: run.boundary or "-"),
        "correction",
        column("made by", lambda run: _on_one_line(run.producer), "producer"),
        column("kept", lambda run: _on_one_line(when(run.created_at)), "created_at"),
    )
    list_filter = ("state", "boundary", "origin")
    search_fields = ("name", "item_name", "tenant", "run_id", "manifest_digest")
    search_help_text = "Name, item, tenant, run id or manifest digest"

    def get_queryset(self, request: HttpRequest) -> Any:
        corrected = Exists(Correction.objects.filter(old=OuterRef("pk"), recovered=True))
        links = Prefetch("corrects", Correction.objects.defer("recovery_text"))
        return super().get_queryset(request).defer("report_text").annotate(corrected=corrected).prefetch_related(links)

    def correction(self, run: Any) -> str:
        if run.corrected:
            return badge("corrected", "good")
        judged = [link for link in run.corrects.all() if link.recovered is not None]
        if recovered := sum(link.recovered for link in judged):
            return f"recovers {counted(recovered, 'run')}"
        return "-" if not judged else "unrelated" if all(link.unrelated for link in judged) else "falls short"


@page("view", _RUNS)
def detail(request: HttpRequest, row: SealedRun) -> HttpResponse:
    report, others = _printable(row.report), _RUNS.filter(project=row.project)
    links = row.corrects.select_related("old").defer("old__report_text").order_by("-pk")
    context = {
        "state": _state(row),
        "report": report,
        "links": [_link(link) for link in links],
        "corrections": row.corrected_by.select_related("new")
        .defer("recovery_text", "new__report_text")
        .order_by("-pk"),
        "original": row.known_manifest and others.filter(manifest_digest=row.known_manifest).order_by("pk").first(),
        "form": TermsForm(row.project, initial={"policy": row.policy}, run=row),
    }
    if report:
        context["replay_diff"] = _sections(report["replay"] and report["replay"]["diff"])
        context["stored_diff"] = _sections(report["stored_replay_diff"])
        context["boundaries"] = [_boundary(report, name) for name in report["boundaries"]]
    return render(request, "admin/audits/run.html", str(row), row=row, **context)


@page("triage", post=True)
def upload(request: HttpRequest) -> HttpResponseBase:
    project, old = project_of(request), request.GET.get("recovers")
    initial = {"recovers": old and store.find_run(project, old).uuid}
    form = UploadForm(project, request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        terms = {key: value for key, value in form.cleaned_data.items() if value}
        try:
            run, _ = store.upload(project, name=terms["archive"].name, actor=actor_of(request), **terms)
            return redirect(url_of(run))
        except Refused as refusal:
            form.add_error(None, printable(labelled(refusal.message)))
    return render(request, "admin/audits/upload.html", "Upload a run", form=form)


@operation("triage")
def seal(request: HttpRequest) -> HttpResponseBase:
    item = find_item(project_of(request), request.POST.get("item", ""))
    return redirect(url_of(store.seal(item, actor=actor_of(request))[0]))


@operation("triage", _RUNS)
def audit(request: HttpRequest, row: SealedRun) -> str:
    form = TermsForm(row.project, request.POST, run=row)
    if not form.is_valid():
        raise Refused("Choose a policy, and any run that this one corrects, from the lists.")
    store.ask_for_audit(
        row, actor=actor_of(request), **{key: value for key, value in form.cleaned_data.items() if value}
    )
    return "Another audit is queued."


@operation("triage", _RUNS)
def unlink(request: HttpRequest, row: SealedRun) -> str:
    old = store.find_run(row.project, request.POST.get("old", ""))
    store.unlink(row, old, actor=actor_of(request))
    return f'"{row}" is no longer linked to "{old}".'


@page("view", _RUNS)
def download(request: HttpRequest, row: SealedRun) -> HttpResponseBase:
    return store.download(row)


def _link(link: Correction) -> dict[str, Any]:
    recovery = _printable(link.recovery)
    return {"row": link, "recovery": recovery, "comparison": recovery and _sections(recovery["comparison"]["diff"])}


def _boundary(report: dict[str, Any], name: str) -> dict[str, Any]:
    """Findings that differ only in their file are shown as one."""
    findings: dict[tuple[str, str], Any] = {}
    for finding in (each for each in report["findings"] if each["boundary"] == name):
        shown = findings.setdefault((finding["check"], finding["message"]), finding | {"files": []})
        if not finding["message"].startswith(finding["file"]):
            shown["files"].append(finding["file"])
    passed = report["boundaries"][name]
    return {"name": name, "passed": passed, "files": _BOUNDARY_FILES[name], "findings": list(findings.values())}


def _sections(diff: dict[str, Any] | None) -> list[dict[str, Any]]:
    return [
        {"name": name.replace("_", " "), "total": diff["totals"][name], "entries": list(map(_entry, diff[name]))}
        for name in SECTIONS
        if diff and diff["totals"][name]
    ]


def _entry(entry: dict[str, Any]) -> dict[str, Any]:
    prefix = "event " if "change" in entry else ""
    sides = {
        side: prefix + json.dumps(entry[side], ensure_ascii=False) for side in ("before", "after") if side in entry
    }
    return entry | sides


def _printable(value: Any) -> Any:
    """A run may hold controls and half surrogate pairs, which no page can."""
    if type(value) is dict:
        return {printable(key): _printable(child) for key, child in value.items()}
    return list(map(_printable, value)) if type(value) is list else printable(value) if type(value) is str else value
