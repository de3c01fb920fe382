"""Damaged files give a finding that names them, and never a traceback."""

import codecs
import os
import shutil
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from papayya.core.errors import Refused
from papayya.evidence.audit.auditing import Examined
from papayya.evidence.format import layout
from papayya.evidence.format.folder import Folder
from papayya.evidence.replay import replaying
from tests.evidence.forging import edit, edit_events, files_of, first, load, reseal, reseal_hashes, save, sha

OWNERS = {
    "spec.json": "input",
    "plan.json": "planning",
    "trace.jsonl": "execution",
    "evidence": "grounding",
    "provenance": "grounding",
    "verify.json": "verification",
    "run_meta.json": "packaging",
    "fingerprint.txt": "packaging",
    "manifest.json": "packaging",
}
# A few bytes of each file that can be changed and leave it well formed.
WORDS = {
    "spec.json": b'"description":"',
    "plan.json": b'"problem":"',
    "trace.jsonl": b'"uri":"',
    "verify.json": b'"name":"',
    "run_meta.json": b'"run_id":"',
    "manifest.json": b'"spec.json":"',
    "provenance/chunks.jsonl": b'"doc_id":"',
    "provenance/retrieval_provenance.json": b'"tokenizer":"',
}


def altered(name, content):
    at = content.index(word := WORDS.get(name, b"")) + len(word)
    return content[:at] + (b"1" if content[at : at + 1] == b"0" else b"0") + content[at + 1 :]


DAMAGE = {
    "altered": lambda path, name: path.write_bytes(altered(name, path.read_bytes())),
    "absent": lambda path, name: path.unlink(),
    "cut off": lambda path, name: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "empty": lambda path, name: path.write_bytes(b""),
    "not UTF-8": lambda path, name: path.write_bytes(b"\xff\xe9" + path.read_bytes()),
}


def restore(run, files):
    for name, content in files.items():
        (run / name).write_bytes(content)


@pytest.mark.parametrize("resealed", [False, True], ids=["as it is", "re-sealed"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_each_file_fails_the_boundary_that_owns_it(run, audit, damage, resealed):
    files = files_of(run)
    assert len(files) == (13 if run.name == "theirs" else 10)
    for name in files:
        DAMAGE[damage](run / name, name)
        if resealed:
            reseal_hashes(run, but=name)
        report = audit(run)

        named = "spec.json" if (name, damage) == ("manifest.json", "altered") else name  # whose entry was altered
        assert (report["boundary"], report["kind"]) == (OWNERS[name.split("/")[0]], "corruption"), name
        assert named in report["files"], name
        assert report["integrity"]["manifest"] == (resealed and name != "manifest.json"), name
        restore(run, files)


@pytest.mark.parametrize("producer", ["theirs", "ours"])
def test_changing_any_one_byte_is_caught(originals, tmp_path, audit, producer):
    run = shutil.copytree(originals / producer, tmp_path / "run")
    files = files_of(run)

    def caught(name, at, value):
        content = files[name]
        (run / name).write_bytes(content[:at] + bytes([value]) + content[at + 1 :])
        report = audit(run)
        (run / name).write_bytes(content)
        return not report["ok"] and report["quarantined"]

    @settings(max_examples=150)
    @given(st.sampled_from(sorted(files)), st.floats(0, 1, exclude_max=True), st.integers(1, 255))
    def anywhere(name, where, flip):
        at = int(where * len(files[name]))
        assert caught(name, at, files[name][at] ^ flip)

    anywhere()
    for name in files:  # JSON reads the same with any of these for its last byte
        assert all(caught(name, len(files[name]) - 1, value) for value in b" \t\r"), name
    assert audit(run)["ok"]


def places(value):
    children = value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    return [place for key, child in children for place in ((value, key), *places(child))]


@pytest.mark.parametrize("producer", ["theirs", "ours"])
def test_no_value_in_any_place_gives_a_traceback(originals, tmp_path, audit, producer):
    run = shutil.copytree(originals / producer, tmp_path / "run")
    files = files_of(run)
    odd = [None, True, -1, 10**30, 0.5, "", "../x", "\ud83d\x00", [], [[]], [1, 2], {}, {"$order": 1}, ...]
    names = [name for name in files if ".json" in name and name != "manifest.json"] + ["trace.jsonl"] * 8

    @settings(max_examples=100)
    @given(st.randoms(use_true_random=True))
    def anywhere(random):
        value = load(run, name := random.choice(names))
        holder, key = random.choice(places(value))
        holder.pop(key) if (new := random.choice(odd)) is ... else holder.__setitem__(key, new)
        save(run, name, value)
        reseal_hashes(run)
        try:
            report = audit(run)
            assert report["ok"] == (report["boundary"] is None)
            replaying.replay(Examined(Folder(run)), strict=True)
        except Refused:
            pass
        finally:
            (run / name).write_bytes(files[name])

    anywhere()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"[" * 100_000, "nested over"),
        (b'{"id":' + b"[" * 300 + b"]" * 300 + b"}", "nested over"),
        (b'{"id":NaN}', "not finite"),
        (b'{"id":1e999}', "not finite"),
        (b'{"id":' + b"9" * 5000 + b"}", "too long"),
        (codecs.BOM_UTF8 + b"{}", "byte order mark"),
        ("{}".encode("utf-16"), "not UTF-8"),
        (b"[]", "must be an object"),
    ],
    ids=lambda value: value if type(value) is str else "",
)
def test_what_is_wrong_with_a_file_is_said(theirs, audit, content, said):
    (theirs / "spec.json").write_bytes(content)

    assert said in audit(theirs)["findings"][0]["message"]


def test_converted_line_ends_are_named_as_the_cause(run, audit):
    (run / "trace.jsonl").write_bytes((run / "trace.jsonl").read_bytes().replace(b"\n", b"\r\n"))
    report = audit(run)

    assert (report["boundary"], report["files"]) == ("packaging", ["trace.jsonl"])
    assert "only line ends" in report["findings"][0]["message"]


def test_a_link_that_leaves_is_not_followed_even_to_the_right_bytes(run, audit, tmp_path):
    path = min((run / "evidence").iterdir())
    path.rename(tmp_path / "outside.txt")
    path.symlink_to(tmp_path / "outside.txt")
    report = audit(run)

    assert (report["boundary"], report["quarantined"]) == ("grounding", True)
    assert "is a link that leaves the directory" in report["findings"][0]["message"]


def test_a_linked_folder_is_not_entered(run, audit, tmp_path):
    (run / "evidence").rename(tmp_path / "outside")
    (run / "evidence").symlink_to(tmp_path / "outside")
    report = audit(run)

    assert (report["boundary"], report["integrity"]["untracked"]) == ("grounding", ["evidence"])


def test_a_link_that_stays_inside_is_followed(run, audit):
    path = min((run / "evidence").iterdir())
    (run / "replay").mkdir()
    path.rename(run / "replay/moved.txt")
    path.symlink_to("../replay/moved.txt")

    assert audit(run)["ok"]


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to(path.name)])
def test_what_is_not_a_file_is_never_opened(run, audit, make):
    (run / "trace.jsonl").unlink()
    make(run / "trace.jsonl")

    assert audit(run)["files"] == ["trace.jsonl"]


@pytest.mark.parametrize("path", ["../outside.txt", "{outside}", "evidence\\..\\x", "C:/x", "a\x00b", ""])
def test_paths_that_leave_the_directory_are_findings(run, audit, tmp_path, path):
    shutil.copy(run / "spec.json", tmp_path / "outside.txt")
    path = path.format(outside=tmp_path / "outside.txt")
    edit_events(run, lambda events: first(events, "evidence")["evidence"].update(content_path=path))
    reseal(run)
    edit(run, "manifest.json", lambda listed: listed.update({path: sha((tmp_path / "outside.txt").read_bytes())}))
    leaving = {f["file"] for f in audit(run)["findings"] if "does not stay in the directory" in f["message"]}

    assert leaving == {"trace.jsonl", "manifest.json"}


def test_a_large_file_is_hashed_as_a_stream(theirs, audit):
    with (theirs / "provenance/vectors.bin").open("wb") as file:
        file.truncate(40 * 2**20)
    reseal_hashes(theirs)
    tracemalloc.start()
    report = audit(theirs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert report["ok"]
    assert peak < 8 * 2**20


def test_the_limits_on_a_directory(theirs, audit, monkeypatch):
    monkeypatch.setattr(layout, "PARSED_BYTES", 4_000)
    assert "the limit for a file that is parsed" in audit(theirs)["findings"][0]["message"]

    monkeypatch.setattr(layout, "MOST_FILES", 5)
    with pytest.raises(Refused, match="over 5 files"):
        audit(theirs)


def test_a_later_format_of_ours_is_refused(ours, audit):
    edit(ours, "trace.jsonl", lambda lines: lines[0]["metadata"]["producer"].update(format=2))
    reseal(ours)

    with pytest.raises(Refused, match="Upgrade"):
        audit(ours)
