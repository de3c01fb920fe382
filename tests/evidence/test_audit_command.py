import io
import json
import shutil
import stat
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from papayya.cli.commands.audit.command import plainly
from papayya.evidence.format import layout
from tests.evidence.forging import break_span, edit, edit_events, files_of, reseal, sha
from tests.server import plain_env

HEALTHY = ("bm25-insufficient", "bm25-replayed", "no-retrieval", "stub-retrieval-unicode")


def test_the_public_samples(offline_cli, shared_data):
    samples = shared_data / "run-directories"
    for name in HEALTHY:
        assert offline_cli("audit", samples / name).code == 0, name
        assert offline_cli("replay", samples / name, "--strict").code == 0, name
    result = offline_cli("audit", samples / "bm25-multichunk-unicode-failing", "--json")
    report = result.json

    assert (result.code, report["boundary"], report["kind"]) == (1, "grounding", "reasoning")
    assert report["integrity"]["ok"]
    assert [(f["file"], f["check"], f["invariant_id"]) for f in report["findings"]] == [
        ("trace.jsonl", "support_spans", "INV-EVD-001")
    ]


def test_a_failure_is_explained_and_nothing_is_written(run, offline_cli):
    break_span(run)
    before = files_of(run), {path: path.stat().st_mtime_ns for path in (run, *run.rglob("*"))}
    result = offline_cli("audit", run, "--policy", "permissive")

    assert result.code == 1
    for said in ("FAILED at grounding (a disagreement of reasoning)", "support_spans INV-EVD-001", "policy permissive"):
        assert said in result.out
    assert "Files at fault: trace.jsonl\nNext: Correct both" in result.out
    assert (files_of(run), {path: path.stat().st_mtime_ns for path in (run, *run.rglob("*"))}) == before


def test_a_runs_text_cannot_steer_the_terminal(theirs, offline_cli):
    (theirs / "\x1b[2Jnote\udcff").write_text("x")
    result = offline_cli("audit", theirs)

    assert (result.code, "\x1b" in result.out, "\\x1b[2Jnote" in result.out) == (1, False, True)


def test_many_runs_at_once(theirs, ours, offline_cli, tmp_path):
    shutil.copytree(theirs, tmp_path / "root/runs/good")
    (shutil.copytree(theirs, tmp_path / "root/runs/bad") / "plan.json").unlink()
    summary = offline_cli("audit", "root", ours, "--json").json
    result = offline_cli("audit", "root", ours)

    assert (summary["ok"], summary["boundary"], summary["findings"][0]["path"]) == (False, "planning", "root/runs/bad")
    assert [each["ok"] for each in summary["runs"]] == [False, True, True]
    assert (result.code, result.out.splitlines()[-1]) == (1, "3 runs: 2 passed, 1 failed.")


def test_a_known_manifest_digest_catches_a_full_reseal(run, offline_cli):
    known = sha((run / "manifest.json").read_bytes())
    assert offline_cli("audit", run, "--manifest-digest", known.upper()).code == 0
    edit(run, "run_meta.json", lambda meta: meta.update(producer_version="9.9"))
    reseal(run)

    assert offline_cli("audit", run).code == 0
    assert (
        offline_cli("audit", run, "--manifest-digest", known, "--json").json["findings"][0]["check"] == "known_manifest"
    )


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nowhere"], "There is no directory or archive"),
        (["empty"], "holds no sealed run"),
        (["theirs/trace.jsonl"], "Name its directory"),
        (["theirs/provenance/corpus.jsonl"], "cannot be unpacked"),
        (["theirs", "--policy", "lax"], "strict"),
        (["theirs", "--seed", "0"], "--preserve"),
        (["theirs", "--manifest-digest", "abc"], "64 hex"),
        (["theirs", "--agent-module", "agent.py"], "papayya replay"),
        (["theirs", "theirs", "--recovers", "theirs"], "one run"),
        (["theirs", "--recovers", "theirs"], "cannot recover itself"),
        (["theirs", "--preserve", "theirs/kept"], "never writes into"),
    ],
)
def test_refusals(theirs, offline_cli, arguments, said):
    Path("empty").mkdir()
    before = files_of(theirs)
    result = offline_cli("audit", *arguments)

    assert (result.code, said in result.err, files_of(theirs)) == (2, True, before)


def test_an_audit_loads_nothing_heavy(theirs):
    script = "import sys; from papayya.cli.main import main; main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script, "audit", theirs], capture_output=True, env=plain_env())

    assert b"passed" in done.stdout
    assert not {b"django", b"httpx", b"rich", b"pydantic", b"tarfile", b"papayya.sdk.agents"} & set(done.stderr.split())


def test_the_plain_form_and_the_parser_agree(theirs, offline_cli, capsys):
    parsed = offline_cli("audit", "--policy=audit", "--json", theirs).json

    assert plainly(["--policy", "audit", str(theirs), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == parsed
    assert [plainly(words) for words in ([], ["--json"], ["a", "--policy"], ["a", "--policy", "x"], ["a", "-h"])] == [
        None
    ] * 5


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_an_archive_reads_like_its_directory(theirs, offline_cli, format, wrapped):
    break_span(theirs)
    archive = shutil.make_archive("packed", format, *([theirs.parent, "theirs"] if wrapped else [theirs]))

    assert offline_cli("audit", archive, "--json").json | {"path": ""} == (
        offline_cli("audit", theirs, "--json").json | {"path": ""}
    )


def test_a_zip_as_a_mac_or_windows_makes_it(theirs, offline_cli):
    with zipfile.ZipFile("run.zip", "w") as archive:
        archive.writestr("__MACOSX/run/._spec.json", b"\x00")
        for name, content in files_of(theirs).items():
            member = zipfile.ZipInfo("run\\" + name.replace("/", "\\"))
            member.create_system = 0
            archive.writestr(member, content)

    assert offline_cli("audit", "run.zip").code == 0


def tar_with(name, content=b"", **fields):
    member = tarfile.TarInfo(name)
    for field, value in {"size": len(content), **fields}.items():
        setattr(member, field, value)
    with tarfile.open("bad", "w:gz", compresslevel=1) as archive:
        archive.add("theirs", ".")
        archive.addfile(member, io.BytesIO(content))


def zip_with(name, content=b"", mode=stat.S_IFREG):
    member = zipfile.ZipInfo(name)
    member.external_attr, member.compress_type = mode << 16, zipfile.ZIP_DEFLATED
    with zipfile.ZipFile("bad", "w") as archive:
        archive.writestr(member, content)


def cut(make, keep):
    make("extra.txt", b"x")
    Path("bad").write_bytes(Path("bad").read_bytes()[:keep])


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: tar_with("../escaped.txt"), "unsafe_archive"),
        (lambda: tar_with(str(Path("escaped.txt").absolute())), "unsafe_archive"),
        (lambda: tar_with("link", type=tarfile.SYMTYPE, linkname=".."), "unsafe_archive"),
        (lambda: tar_with("link", type=tarfile.LNKTYPE, linkname="spec.json"), "unsafe_archive"),
        (lambda: tar_with("spec.json", b"{}"), "unsafe_archive"),
        (lambda: tar_with("spec.json/inside"), "unsafe_archive"),
        (lambda: tar_with("zeros", bytes(2**21)), "too_large"),
        (lambda: tar_with("note", pax_headers={"comment": "x" * 2**22}), "too_large"),
        (lambda: tar_with("n" * 300), "bad_archive"),
        (lambda: zip_with("../escaped.txt"), "unsafe_archive"),
        (lambda: zip_with("link", b"..", stat.S_IFLNK), "unsafe_archive"),
        (lambda: zip_with("zeros", bytes(2**21)), "too_large"),
        (lambda: zip_with("readme.txt"), "not_a_run"),
        (lambda: cut(tar_with, 900), "bad_archive"),
        (lambda: cut(tar_with, -4), "bad_archive"),
        (lambda: cut(zip_with, -10), "bad_archive"),
        (lambda: cut(zip_with, 0), "bad_archive"),
    ],
)
def test_a_bad_archive_is_refused(theirs, offline_cli, monkeypatch, tmp_path, make, code):
    monkeypatch.setattr(layout, "UNPACKED_BYTES", 2**20)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    make()
    result = offline_cli("audit", "bad", "--json")

    assert (result.code, result.json["error"]["code"]) == (2, code)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad", "theirs"]


def test_preserve_keeps_a_read_only_copy_named_by_its_content(theirs, offline_cli):
    flags = ["--preserve", "shelf", "--artifact-root", "/srv/artifacts", "--no-fail-on-diff", "--seed", "8"]
    kept = offline_cli("audit", theirs, *flags, "--json").json["preserved"]
    copy, record = Path(kept["path"]), json.loads(Path(kept["record"]).read_text())

    assert (copy, files_of(copy)) == (Path("shelf", record["digest"], "run"), files_of(theirs))
    assert not any(path.stat().st_mode & 0o222 for path in (copy, *copy.rglob("*"), Path(kept["record"])))
    assert {name: (record[name], source) for name, source in record["sources"].items()} == {
        "package_version": ("0.3.9", "directory"),
        "preset": ("careful", "directory"),
        "seed": (7, "directory"),
        "artifact_root": ("/srv/artifacts", "flag"),
        "fail_on_verify": ("unknown", "unknown"),
        "fail_on_diff": (False, "flag"),
    }
    assert record["contradicted_flags"] == {"seed": 8}
    assert offline_cli("audit", "shelf").code == 0


def test_the_same_content_is_kept_once_and_no_record_is_changed(theirs, offline_cli):
    one, again = (offline_cli("audit", theirs, "--preserve", "shelf", "--json").json["preserved"] for _ in range(2))
    more = offline_cli("audit", theirs, "--preserve", "shelf", "--fail-on-verify", "--json").json["preserved"]

    assert (one, one["path"]) == (again, more["path"])
    assert sorted(path.name for path in Path(one["path"]).parent.iterdir()) == [
        *("preservation-2.json", "preservation.json", "run")
    ]


def test_a_run_that_fails_integrity_is_quarantined_and_not_replayed(run, code, offline_cli):
    (run / "run_meta.json").write_bytes((run / "run_meta.json").read_bytes() + b"\n")
    (run / "elsewhere").symlink_to(run.parent)
    kept = offline_cli("audit", run, "--preserve", "shelf", "--json").json["preserved"]
    refused = offline_cli("replay", kept["path"], *code, "--json")

    assert (Path(kept["path"]).parts[:2], list(kept["not_copied"])) == (("shelf", "quarantine"), ["elsewhere"])
    assert (refused.code, refused.json["error"]["code"]) == (2, "quarantined")
    assert refused.json["error"]["artifacts"] == ["run_meta.json"]


def test_a_correction_meets_the_six_criteria(run, code, offline_cli):
    old = shutil.copytree(run, run.parent / "old")
    break_span(old)
    before = files_of(old)
    result = offline_cli("audit", run, "--recovers", old, *code)
    recovery = offline_cli("audit", run, "--recovers", old, *code, "--json").json["recovery"]

    assert (result.code, files_of(old)) == (0, before)
    assert all(f"{number}. passed" in result.out for number in range(1, 7))
    assert "unchanged by this command" in result.out
    assert ("code was run again" in result.out) == bool(code)
    assert recovery["comparison"]["boundaries"]["grounding"] == {"old": False, "new": True}
    assert "claim.supports[0].span[1]" in [change["path"] for change in recovery["comparison"]["diff"]["claims"]]


@pytest.mark.parametrize(
    ("damage", "failed"),
    [
        (lambda run: (run / "extra").touch(), [1, 5, 6]),
        (lambda run: (run / "fingerprint.txt").write_text("0" * 64 + "\n"), [1, 2, 5, 6]),
        (lambda run: edit(run, "run_meta.json", lambda meta: meta.update(invariant_checksum="0")), [1, 3, 5, 6]),
        (lambda run: (shutil.rmtree(run / "provenance"), reseal(run)), [5, 6]),
        (lambda run: (edit(run, "verify.json", lambda report: report.update(id="0")), reseal(run)), [4]),
        (lambda run: (edit_events(run, lambda events: events[-1]["output"].update(more=1)), reseal(run)), [6]),
    ],
)
def test_each_criterion_can_fail(run, offline_cli, damage, failed):
    old = shutil.copytree(run, run.parent / "old")
    damage(run)
    result = offline_cli("audit", run, "--recovers", old, "--json")

    assert result.code == 1
    assert [n for n, each in enumerate(result.json["recovery"]["criteria"], 1) if not each["passed"]] == failed


def test_an_old_run_that_changed_since_it_was_preserved_is_noticed(theirs, offline_cli):
    old = shutil.copytree(theirs, theirs.parent / "old")
    break_span(old)
    copy = Path(offline_cli("audit", old, "--preserve", "shelf", "--json").json["preserved"]["path"])
    assert "unchanged since it was preserved" in offline_cli("audit", theirs, "--recovers", copy).out
    (copy / "verify.json").chmod(0o644)
    (copy / "verify.json").write_text("{}")
    result = offline_cli("audit", theirs, "--recovers", copy)

    assert (result.code, "CHANGED since it was preserved" in result.out) == (1, True)
    assert "has changed since it was preserved" in offline_cli("audit", old, "--preserve", "shelf").err
