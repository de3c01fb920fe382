"""Every page of the admin that is not a model's list. Django routes the lists itself.

A route is named APP_MODEL_VERB, as Django's own are, so that `url_of(row, "VERB")` finds it.
"""

from __future__ import annotations

from django.apps import apps
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST
from django.views.generic import RedirectView

from papayya.alerts import admin as alerts
from papayya.console import item, unsent
from papayya.console.dashboard import agents
from papayya.console.dashboard.overview import overview
from papayya.console.people import urls as people
from papayya.intake import admin as intake
from papayya.ledger import admin as ledger
from papayya.operations import admin as retention
from papayya.site.admin.access import project_of, switch_to
from recovery.checks import admin as checks
from recovery.cohorts import admin as cohorts
from recovery.drift import admin as drift
from recovery.probes import admin as probes
from replay.audits import admin as audits
from replay.releases.admin import confirmation, releases, review
from replay.repairs.admin import incidents, integrations, proposals
from signals import admin as signals

_UP = RedirectView.as_view(url="../../")
_HOMES = {
    "audits": "audits_sealedrun_changelist",
    "cases": "cases_case_changelist",
    "drift": "drift_episode_changelist",
    "recovery": "recovery_preview_changelist",
    "releases": "releases_release_changelist",
    "repairs": "repairs_incident_changelist",
}


@require_POST
def switch(request: HttpRequest) -> HttpResponse:
    switch_to(request, project_of(request))
    return redirect("admin:index")


pages = [
    # The overview and its agents
    path("ledger/agent/", agents.agents, name="ledger_agent_changelist"),
    path("ledger/agent/tenants/", agents.tenants, name="ledger_agent_tenants"),
    path("ledger/agent/<object_id>/change/", agents.detail, name="ledger_agent_change"),
    path("ledger/run/<object_id>/change/", agents.run_items, name="ledger_run_change"),
    path("ledger/run/<object_id>/cancel/", agents.cancel_run, name="ledger_run_cancel"),
    # An item
    path("ledger/item/<object_id>/change/", item.detail, name="ledger_item_change"),
    path("ledger/item/<object_id>/mark/", item.mark, name="ledger_item_mark"),
    path("ledger/item/<object_id>/wrong/", item.wrong, name="ledger_item_wrong"),
    path("ledger/item/<object_id>/record/", item.record, name="ledger_item_record"),
    path("signals/signal/<object_id>/withdraw/", signals.withdraw, name="signals_signal_withdraw"),
    # From a selection or an example to a confirmed release
    path("recovery/preview/cohort/", cohorts.cohort, name="recovery_preview_cohort"),
    path("recovery/preview/terms/", cohorts.completed_terms, name="recovery_preview_terms"),
    path("recovery/preview/save/", cohorts.save, name="recovery_preview_save"),
    path("recovery/preview/search/", probes.search, name="recovery_preview_search"),
    path("recovery/preview/like/", probes.like, name="recovery_preview_like"),
    path("recovery/preview/<object_id>/fixtures/", cohorts.fixtures, name="recovery_preview_fixtures"),
    path("recovery/preview/<object_id>/change/", confirmation.detail, name="recovery_preview_change"),
    path("recovery/preview/<object_id>/release/", confirmation.release, name="recovery_preview_release"),
    path("ledger/check/<object_id>/change/", checks.detail, name="ledger_check_change"),
    # Releases
    path("releases/release/<object_id>/change/", releases.detail, name="releases_release_change"),
    path("releases/release/<object_id>/diff/", review.diff, name="releases_release_diff"),
    path("releases/release/<object_id>/export/", releases.export, name="releases_release_export"),
    path("releases/release/<object_id>/pause/", releases.pause, name="releases_release_pause"),
    path("releases/release/<object_id>/resume/", releases.resume, name="releases_release_resume"),
    path("releases/release/<object_id>/cancel/", releases.cancel, name="releases_release_cancel"),
    path("releases/release/<object_id>/again/", releases.again, name="releases_release_again"),
    path("releases/release/<object_id>/review/", review.review, name="releases_release_review"),
    # Drift
    path("drift/episode/scan/", drift.scan, name="drift_episode_scan"),
    path("drift/episode/<object_id>/change/", drift.detail, name="drift_episode_change"),
    path("drift/episode/<object_id>/acknowledge/", drift.acknowledge, name="drift_episode_acknowledge"),
    path("drift/episode/<object_id>/accept/", drift.accept, name="drift_episode_accept"),
    path("drift/heartbeat/<object_id>/change/", drift.heartbeat, name="drift_heartbeat_change"),
    path("drift/heartbeat/<object_id>/expect/", drift.expect, name="drift_heartbeat_expect"),
    # Sealed runs
    path("audits/sealedrun/upload/", audits.upload, name="audits_sealedrun_upload"),
    path("audits/sealedrun/seal/", audits.seal, name="audits_sealedrun_seal"),
    path("audits/sealedrun/<object_id>/change/", audits.detail, name="audits_sealedrun_change"),
    path("audits/sealedrun/<object_id>/audit/", audits.audit, name="audits_sealedrun_audit"),
    path("audits/sealedrun/<object_id>/download/", audits.download, name="audits_sealedrun_download"),
    path("audits/sealedrun/<object_id>/unlink/", audits.unlink, name="audits_sealedrun_unlink"),
    # Payload repairs
    path("repairs/incident/open/", incidents.open_incident, name="repairs_incident_open"),
    path("repairs/incident/<object_id>/change/", incidents.detail, name="repairs_incident_change"),
    path("repairs/incident/<object_id>/propose/", incidents.propose, name="repairs_incident_propose"),
    path("repairs/incident/<object_id>/do-without/", incidents.do_without, name="repairs_incident_do_without"),
    path(
        "repairs/incident/<object_id>/approve-evidence/",
        incidents.approve_evidence,
        name="repairs_incident_approve_evidence",
    ),
    path("repairs/incident/<object_id>/reconcile/", incidents.reconcile, name="repairs_incident_reconcile"),
    path("repairs/integration/<object_id>/change/", integrations.detail, name="repairs_integration_change"),
    path("repairs/integration/<object_id>/declare/", integrations.declare, name="repairs_integration_declare"),
    path(
        "repairs/integration/<object_id>/approve-observations/",
        integrations.approve_observations,
        name="repairs_integration_approve_observations",
    ),
    path("repairs/proposal/<object_id>/change/", proposals.detail, name="repairs_proposal_change"),
    path("repairs/proposal/<object_id>/approve/", proposals.approve, name="repairs_proposal_approve"),
    path("repairs/proposal/<object_id>/reject/", proposals.reject, name="repairs_proposal_reject"),
    path("repairs/proposal/<object_id>/adapter/", proposals.adapter, name="repairs_proposal_adapter"),
    path("repairs/proposal/<object_id>/result/", proposals.result, name="repairs_proposal_result"),
    path("repairs/proposal/<object_id>/dataset/", proposals.dataset, name="repairs_proposal_dataset"),
    # Settings
    path("ledger/project/", ledger.project_settings, name="ledger_project_changelist"),
    path("ledger/project/<object_id>/change/", _UP),
    path("ledger/project/create/", ledger.create_project, name="ledger_project_create"),
    path("ledger/project/rename/", ledger.rename_project, name="ledger_project_rename"),
    path("ledger/project/set-quota/", ledger.set_quota, name="ledger_project_set_quota"),
    path("ledger/apikey/create/", ledger.create_key, name="ledger_apikey_create"),
    path("ledger/apikey/<object_id>/revoke/", ledger.revoke_key, name="ledger_apikey_revoke"),
    path("ledger/rate/save/", ledger.save_rate, name="ledger_rate_save"),
    path("ledger/rate/<object_id>/remove/", ledger.remove_rate, name="ledger_rate_remove"),
    path("operations/retention/", retention.show, name="operations_retention_changelist"),
    path("operations/retention/save/", retention.save, name="operations_retention_save"),
    path("alerts/channel/create/", alerts.create, name="alerts_channel_create"),
    path("alerts/channel/<object_id>/test/", alerts.send_test, name="alerts_channel_test"),
    path("alerts/channel/<object_id>/remove/", alerts.remove, name="alerts_channel_remove"),
    path("alerts/channel/<object_id>/retry/", alerts.retry, name="alerts_channel_retry"),
    path("intake/refused/", intake.refused, name="intake_refused"),
    path("intake/traceintake/", intake.opentelemetry, name="intake_traceintake_changelist"),
    path("intake/traceintake/<object_id>/change/", _UP),
]

root = [
    *people.root,
    path("admin/", admin.site.admin_view(overview)),
    path("admin/switch/", admin.site.admin_view(switch), name="switch_project"),
    path("admin/unsent/", admin.site.admin_view(unsent.back_to_the_form), name="unsent"),
    # Django would list an app's tables at these addresses.
    *(
        path(f"admin/{app.label}/", RedirectView.as_view(pattern_name=f"admin:{_HOMES.get(app.label, 'index')}"))
        for app in apps.get_app_configs()
    ),
]
