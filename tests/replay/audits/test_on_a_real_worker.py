import json
import shutil
from pathlib import Path

from papayya import demo
from tests.evidence.retrieval_runs import retrieval_run
from tests.replay.audits.support import reword


def test_the_demos_item_seals_audits_and_replays_to_the_same_fingerprint(server, offline_cli, monkeypatch):
    monkeypatch.setenv("PAPAYYA_BASE_URL", server.url)
    monkeypatch.setenv("PAPAYYA_API_KEY", server.key)
    shutil.copy(Path(demo.__file__).with_name("agent.py"), "agent.py")
    Path("rows.jsonl").write_text(json.dumps({"id": "json.dump", "input": {"text": "Serialise it.\n\nMore."}}))
    assert offline_cli("deploy", "agent.py").code == 0
    assert offline_cli("run", "rows.jsonl", "--agent", "summarizer").code == 0

    sealed = offline_cli("seal", "json.dump", "--out", "sealed", "--upload", "--json").json
    audited = offline_cli("audit", "sealed", "--preserve", "incidents", "--json").json
    replayed = server.cli("replay", "sealed", "--agent-module", "agent.py", "--strict", "--json").json
    [kept] = server.http.get("sealed-runs/").json()["results"]

    assert (audited["ok"], replayed["ok"], replayed["reexecuted"], kept["state"]) == (True, True, True, "passed")
    assert sealed["fingerprint"] == audited["fingerprint"] == replayed["fingerprints"]["replayed"]
    assert (kept["item"], kept["manifest_digest"]) == (sealed["item"], sealed["manifest_digest"])

    Path("agent.py").write_text(Path("agent.py").read_text().replace("[:20]", "[:1]"))
    assert "--allow-version-change" in server.cli("replay", "sealed", "--agent-module", "agent.py").err


def test_the_command_reports_what_the_server_remembers(server):
    run = retrieval_run(server.folder / "run")
    assert server.cli("audit", "run", "--upload").code == 0
    reword(run)
    result = server.cli("audit", "run", "--upload")

    assert (result.code, "known_manifest" in result.out, f"Kept at {server.url}/admin/" in result.out) == (
        1,
        True,
        True,
    )
