"""Prints, as JSON, what the database that the environment names holds: its row counts, and the API's answers.

It leaves out what moves with the clock, and changes nothing.
"""

import hashlib
import json

from papayya.site.startup import start_django


def answers():
    from django.apps import apps
    from django.conf import settings
    from django.test import Client

    from papayya.ledger.keys import create_key
    from papayya.ledger.models import Project
    from replay.repairs.datasets import is_intact

    def ids(model, **terms):
        return apps.get_model(model).objects.filter(**terms).order_by("pk").values_list("uuid", flat=True)

    ours = [model for model in apps.get_models() if model._meta.app_config.name in settings.OUR_APPS]
    found = {"rows": {model._meta.label: model.objects.count() for model in ours}}
    found["intact"] = [is_intact(dataset) for dataset in apps.get_model("repairs.Dataset").objects.all()]
    routes = ["rates/", "signals/", "triage/", "retention/", "drift/episodes/", "drift/baselines/", "adapters/ats/"]
    routes += [f"items/{id}/" for id in ids("ledger.Item", agent__name="keeper")]
    routes += [f"releases/{id}/{part}" for id in ids("releases.Release") for part in ("", "records/", "changes/")]
    routes += [f"sealed-runs/{id}/{part}" for id in ids("audits.SealedRun") for part in ("", "archive/")]
    routes += [f"items/?probe={id}" for id in ids("recovery.Probe")]
    routes += [f"items/?drift_episode={id}" for id in ids("drift.Episode")]
    for model in ("incident", "dataset", "proposal"):
        routes += [f"{model}s/{id}/" for id in ids(f"repairs.{model}")]
    key = create_key(Project.objects.get(), "reader", ["read"], actor="tests")[1]
    client = Client(headers={"X-Api-Key": key, "Host": "localhost"})
    for route in routes:
        response = client.get(f"/api/v1/{route}")
        body = b"".join(response)
        assert response.status_code == 200, (route, body)
        found[route] = hashlib.sha256(body).hexdigest() if route.endswith("archive/") else json.loads(body)
    return found


if __name__ == "__main__":
    start_django()

    from django.db import transaction

    with transaction.atomic():
        print(json.dumps(answers(), indent=1))
        transaction.set_rollback(True)
