"""Which files of an agent's folder are deployed."""

from __future__ import annotations

import fnmatch
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from papayya.core.errors import Refused
from papayya.core.text import printable
from papayya.sdk.bundle import archive as bundle


def _names(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns.split())), re.IGNORECASE)


_CLUTTER = _names(
    ".git .hg .svn .papayya .venv node_modules __pycache__ *.pyc *.pyo *.egg-info .cache .*_cache .hypothesis .tox "
    ".nox .ipynb_checkpoints .coverage .idea .vscode .DS_Store *.swp *~ *.log nohup.out celerybeat-schedule*"
)
_SECRET = _names(
    ".env .env.* .env-* .env_* *.env .envrc *.key *.pem *.p12 *.pfx *.jks *.keystore *.ppk id_rsa* id_dsa* id_ecdsa* "
    "id_ed25519* .ssh .aws .gnupg .kube .docker .netrc .pgpass .pypirc .npmrc .git-credentials .secrets credentials "
    "credentials.json client_secret*.json service?account*.json secrets.json secrets.toml secrets.yaml secrets.yml"
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]){1,8}[\w+/]")
_API_KEY = re.compile(rb'"api_key"\s*:\s*"cpk_')
_SEALED = (("trace.jsonl", "run_meta.json"), ("preservation.json", "run"))  # a sealed run, and a preserved copy
_SNIFF_BYTES = 1024 * 1024

_Rules = list[tuple[Path, GitIgnoreSpec]]


@dataclass
class Selection:
    files: dict[str, Path] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)  # to a folder, or to anything that is not itself deployed


class Packed(NamedTuple):
    chosen: Selection
    entry: str
    archive: bytes


def pack(entry: Path, home: Path) -> Packed:
    """The folder that holds `entry`, as it is deployed."""
    chosen = select(entry, home)
    package = f"{entry.parent.resolve().name}/" if "__init__.py" in chosen.files else ""  # it is imported by this name
    archive = bundle.pack({package + name: path for name, path in chosen.files.items()})
    return Packed(chosen, package + entry.name, archive)


def select(entry: Path, home: Path) -> Selection:
    """The files to deploy from the folder that holds `entry`. `home` is PAPAYYA_HOME."""
    root, home = entry.parent.resolve(), home.resolve()
    if root == home:
        raise Refused("The agent's folder is PAPAYYA_HOME, which holds keys. Move the agent to a folder of its own.")
    try:
        selection = _walk(root, home)
    except OSError as error:
        where = printable(str(error.filename))
        raise Refused(f"Cannot read {where}: {error.strerror}. Make it readable, or list it in .gitignore.") from None
    if entry.name not in selection.files:
        why = "a .gitignore lists it. Take it off that list"
        if entry.name in selection.secrets:
            why = "it holds a key. Read the key from the environment"
        elif entry.name in selection.links:
            why = "it is a link out of its folder. Deploy the file that it points to"
        raise Refused(f"{printable(entry.name)} would be left out of its own deploy, because {why}.")
    return selection


def _walk(root: Path, home: Path) -> Selection:
    selection, links = Selection(), {}
    folders = [(root, _rules_above(root))]
    while folders:
        folder, rules = folders.pop()
        rules = rules + _rules_in(folder)
        for path in sorted(folder.iterdir()):
            name = path.relative_to(root).as_posix()
            is_folder = path.is_dir() and not path.is_symlink()
            if _CLUTTER.match(path.name) or (is_folder and (path == home or _is_generated(path))):
                continue
            if _is_secret_by_name(path):  # named even when ignored: the agent may miss it
                selection.secrets.append(name)
            elif _ignored(path, is_folder, rules):
                continue
            elif path.is_symlink():
                links[name] = Path(os.path.realpath(path))
            elif is_folder:
                folders.append((path, rules))
            elif path.is_file():
                _take(selection, name, path)
    taken = set(selection.files.values())
    selection.files.update({name: target for name, target in links.items() if target in taken})
    selection.links = sorted(name for name, target in links.items() if target not in taken)
    selection.secrets.sort()
    return selection


def _take(selection: Selection, name: str, path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(_SNIFF_BYTES)
    if _PRIVATE_KEY.search(start) or (path.suffix == ".json" and _API_KEY.search(start)):
        selection.secrets.append(name)
    elif not (path.suffix == ".json" and b'"papayya_fixture_version"' in start):
        selection.files[name] = path
        if len(selection.files) > bundle.MOST_FILES:
            bundle.check_size(dict.fromkeys(selection.files, 0))


def _is_generated(folder: Path) -> bool:
    if folder.name == "fixtures":
        return not os.path.exists(folder / "__init__.py")
    if any(all(os.path.exists(folder / name) for name in pair) for pair in _SEALED):
        return True
    return any(os.path.exists(folder / marker) for marker in ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"))


def _is_secret_by_name(path: Path) -> bool:
    if not _SECRET.match(path.name) or os.path.exists(path / "__init__.py"):
        return False
    if path.suffix == ".pem" and path.is_file() and os.access(path, os.R_OK):  # a list of certificates is public
        return set(re.findall(rb"-----BEGIN ([A-Z ]+)-----", path.read_bytes())) != {b"CERTIFICATE"}
    return True


def _rules_in(folder: Path) -> _Rules:
    file = folder / ".gitignore"
    if not file.is_file():
        return []
    raw = file.read_bytes()
    text = raw.decode("utf-16" if raw.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig", errors="replace")
    return [(folder, GitIgnoreSpec.from_lines(filter(_is_pattern, text.splitlines())))]


def _is_pattern(line: str) -> bool:
    """Git passes over a line that it cannot parse."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _rules_above(root: Path) -> _Rules:
    """Those of the repository that holds `root`, unless it ignores `root` altogether."""
    top = next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), root)
    rules = [rule for folder in reversed(root.parents) if folder.is_relative_to(top) for rule in _rules_in(folder)]
    return [] if _ignored(root, True, rules) else rules


def _ignored(path: Path, is_folder: bool, rules: _Rules) -> bool:
    for folder, spec in reversed(rules):  # the nearest .gitignore that has an opinion decides
        verdict = spec.check_file(path.relative_to(folder).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False
