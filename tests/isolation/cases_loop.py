import base64
import io
import uuid
import zipfile

from papayya.ledger.models import Rate
from papayya.runner import runs
from replay.releases import controls
from tests.factories import RecordFactory
from tests.replay.releases.support import GOOD, bad_items, deploy, execute, preview_of, start
from tests.support import MARKER


def cases(project):
    deploy(project, MARKER, agent="loop")
    for model in ("house", MARKER):
        Rate.objects.create(project=project, model=model, input=1, output=1)
    released, *_ = bad_items(project, 3, agent="loop", partition_key=MARKER, input=MARKER)
    paused = start(project, preview_of(project, agent="loop"))
    execute(GOOD, batch=1, rounds=1)
    controls.pause(paused, actor="tests")
    bad_items(project, 1, agent="loop", partition_key=MARKER)
    running = {"id": str(start(project, preview_of(project, agent="loop")))}
    [item] = bad_items(project, 1, agent="loop", partition_key=MARKER, input=MARKER)
    preview = {"id": preview_of(project, agent="loop").uuid}
    draft = runs.draft(project, "loop", uuid.uuid4())
    runs.stage(draft, 0, [{"input": MARKER}])
    started = runs.draft(project, "loop", uuid.uuid4())
    runs.stage(started, 0, [{"input": MARKER}])
    runs.start(started, 1, actor="tests")
    run, release = {"id": draft.uuid}, {"id": str(paused)}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as packed:
        packed.writestr("agent.py", "")
    deployment = {"archive": base64.b64encode(archive.getvalue()).decode(), "entry": "agent.py"}
    late_step = RecordFactory(id=str(item.uuid), agent="loop", steps=[{"label": "late", "key": "1"}])
    return {
        ("ingest-list", "post"): ({}, {"items": [late_step | {"run": str(draft.uuid)}]}),
        ("project-show", "get"): ({}, None),
        ("rate-list", "get"): ({}, None),
        ("rate-list", "post"): ({}, {"model": "house", "input": "2", "output": "2"}),
        ("rate-detail", "delete"): ({"model": "house"}, None),
        ("agent-list", "get"): ({}, None),
        ("agent-archive", "post"): ({}, {"agent": "loop"}),
        ("deployment-list", "post"): ({}, deployment | {"agents": [{"name": "loop"}]}),
        ("run-list", "get"): ({}, None),
        ("run-list", "post"): ({}, {"agent": "loop", "id": draft.uuid}),
        ("run-detail", "get"): (run, None),
        ("run-detail", "delete"): (run, None),
        ("run-stage", "post"): (run, {"offset": 1, "items": [{"input": 1}]}),
        ("run-start", "post"): (run, {"total": 1}),
        ("run-cancel", "post"): ({"id": started.uuid}, None),
        ("item-list", "get"): ({}, {"outcome": "any"}),
        ("item-detail", "get"): ({"id": str(item.uuid)}, None),
        ("triage-list", "get"): ({}, None),
        ("triage-list", "post"): ({}, {"action": "dismiss", "items": [str(item.uuid)]}),
        ("preview-list", "post"): ({}, {"selection": {"preview": preview["id"], "since": "2020-01-01"}}),
        ("preview-detail", "get"): (preview, None),
        ("preview-sample", "get"): (preview, None),
        ("preview-common", "get"): (preview, None),
        ("preview-profiles", "get"): (preview, None),
        ("preview-fixtures", "get"): (preview, None),
        ("release-list", "get"): ({}, None),
        ("release-list", "post"): ({}, {"preview": preview["id"], "latest": True}),
        ("release-plan", "post"): ({}, {"preview": preview["id"], "latest": True}),
        ("release-detail", "get"): (release, None),
        ("release-progress", "get"): (release, None),
        ("release-pause", "post"): (running, None),
        ("release-resume", "post"): (release, {}),
        ("release-cancel", "post"): (release, None),
        ("release-again", "post"): (release, None),
        ("release-review", "post"): (release, {"decision": "accept", "all": True}),
        ("release-result-records", "get"): (release, None),
        ("release-result-changes", "get"): (release, None),
        ("release-result-export", "get"): (release, None),
        ("release-result-diff", "get"): (release | {"item": str(released.uuid)}, None),
    }
