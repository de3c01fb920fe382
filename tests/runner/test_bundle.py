import io
import os
import stat
import warnings
import zipfile

import pytest

from papayya.core.errors import Refused
from papayya.sdk.bundle import archive as bundle
from papayya.sdk.bundle.files import select

PRIVATE_KEY = "-----BEGIN " + "PRIVATE KEY-----\nTm90IGEga2V5\n"


def folder(root, files):
    for name, content in {"agent.py": "", **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return select(root / "agent.py", root / "state")


def digest(selection):
    return bundle.digest_of(bundle.pack(selection.files), "agent.py")


def archive(*members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as file, warnings.catch_warnings(action="ignore"):
        for member in ("agent.py", *members):
            file.writestr(member, "x" * 100)
    return packed.getvalue()


def test_the_version_follows_content_and_nothing_else(tmp_path):
    first = digest(folder(tmp_path / "a", {"prompts/one.txt": "Be brief."}))
    elsewhere = folder(tmp_path / "b", {"prompts/one.txt": "Be brief."})
    os.utime(tmp_path / "b/agent.py", (1, 1))
    assert digest(elsewhere) == first
    assert digest(folder(tmp_path / "c", {"prompts/one.txt": "Be long."})) != first
    assert digest(folder(tmp_path / "d", {"prompts/two.txt": "Be brief."})) != first


def test_what_working_in_the_folder_leaves_behind_is_not_deployed(tmp_path):
    clutter = [".git/HEAD", "__pycache__/a.pyc", ".mypy_cache/x", "state/db.sqlite3", ".papayya/db", "fixtures/x.txt"]
    clutter += ["py311/pyvenv.cfg", "py311/lib/big.py", "server.log"]
    files = {**dict.fromkeys(clutter, ""), "incident/a.json": '{"papayya_fixture_version": 2}', "data.json": "{}"}
    selection = folder(tmp_path, files)
    assert (sorted(selection.files), selection.secrets) == (["agent.py", "data.json"], [])


def test_secrets_are_left_out_and_named(tmp_path):
    secrets = dict.fromkeys([".env", ".ENV.production", "conf/prod.env", "id_rsa", "tls.key", "any.pem"], "x")
    secrets |= {"notes.txt": PRIVATE_KEY, "gcp.json": PRIVATE_KEY.replace("\n", "\\n")}
    secrets |= {"old/client.json": '{"api_key": "cpk_123"}'}
    public = {"ca.pem": "-----BEGIN CERTIFICATE-----\nAAAA", "credentials/__init__.py": "", ".gitignore": "!.env"}
    selection = folder(tmp_path, secrets | public)
    assert selection.secrets == sorted(secrets)
    assert set(selection.files) == {"agent.py", *public}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_gitignore_is_read_as_git_reads_it(tmp_path, encoding):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".gitignore").write_text("*.csv\n/svc/out/\n")
    files = dict.fromkeys(["a.csv", "keep.csv", "out/x", "sub/out/x", "a.tmp", "sub/b.tmp", "sub/c.tmp"], "")
    files |= {".gitignore": "*.tmp\r\n!\r\n\r\n!keep.csv\r\n".encode(encoding), "sub/.gitignore": "!b.tmp"}
    taken = {name for name in folder(tmp_path / "svc", files).files if "gitignore" not in name}
    assert taken == {"agent.py", "keep.csv", "sub/out/x", "sub/b.tmp"}


def test_a_folder_that_its_repository_ignores_can_still_be_deployed(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".gitignore").write_text("scratch/\n")
    assert list(folder(tmp_path / "scratch/try", {}).files) == ["agent.py"]


def test_a_link_is_followed_only_to_a_file_that_is_deployed_anyway(tmp_path):
    root = tmp_path / "agent"
    folder(root, {".env": "KEY=1", "real.txt": "text"})
    (tmp_path / "outside.txt").write_text("private")
    for name, target in {"alias": "real.txt", "sly": ".env", "out": "../outside.txt", "loop": "."}.items():
        (root / name).symlink_to(target)
    selection = folder(root, {})
    assert (sorted(selection.files), selection.links) == (["agent.py", "alias", "real.txt"], ["loop", "out", "sly"])


@pytest.mark.parametrize(
    ("files", "why"), [({".gitignore": "*.py"}, ".gitignore lists it"), ({"agent.py": PRIVATE_KEY}, "holds a key")]
)
def test_an_entry_file_that_would_be_left_out_is_refused(tmp_path, files, why):
    with pytest.raises(Refused, match=why):
        folder(tmp_path, files)


def test_unpacking_gives_back_the_files_and_their_executable_bit(tmp_path):
    selection = folder(tmp_path / "in", {"bin/tool": "#!/bin/sh", "données/é.txt": b"\x00\xff"})
    (tmp_path / "in/bin/tool").chmod(0o700)
    bundle.unpack(bundle.pack(selection.files), tmp_path / "out")
    assert (tmp_path / "out/données/é.txt").read_bytes() == b"\x00\xff"
    assert [os.access(tmp_path / "out" / name, os.X_OK) for name in ("bin/tool", "agent.py")] == [True, False]


def link():
    member = zipfile.ZipInfo("link")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize("member", ["../x", "/x", "a/../../x", "a\\b", "agent.py", "agent.py/x", "n" * 300, link()])
def test_an_unsafe_archive_is_refused(member):
    with pytest.raises(Refused) as refusal:
        bundle.digest_of(archive(member), "agent.py")
    assert refusal.value.code == "unsafe_archive"


@pytest.mark.parametrize("packed", [b"", b"not a zip", archive()[:-30], archive().replace(b"agent.py", b"other.py", 1)])
def test_a_broken_archive_is_refused(packed):
    with pytest.raises(Refused, match="not a readable zip"):
        bundle.digest_of(packed, "agent.py")


@pytest.mark.parametrize(("limit", "value"), [("MOST_FILES", 2), ("MOST_BYTES", 299), ("MOST_ARCHIVE_BYTES", 100)])
def test_an_oversized_archive_is_refused(monkeypatch, limit, value):
    monkeypatch.setattr(bundle, limit, value)
    with pytest.raises(Refused) as refusal:
        bundle.digest_of(archive("a", "b"), "agent.py")
    assert refusal.value.status == 413
