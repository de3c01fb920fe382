"""Reading a folder of fixtures, and the profiles beside them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from papayya.core import jsontext, limits
from papayya.core.doubts.profiles import Profile, read_profile
from papayya.core.errors import Refused
from papayya.core.fixture import Fixture, read_fixture

FIXTURE_BYTES = 256 * limits.MIB  # a fixture holds each step's output twice, and is indented
PROFILE_BYTES = 8 * limits.MIB


@dataclass(slots=True)
class Case:
    """A file of the fixtures folder: what it holds, or why it could not be read."""

    path: Path
    fixture: Fixture | None
    problem: str = ""
    profile: Profile | None = None

    @property
    def fault_rate(self) -> float | None:
        """How often its fault was recorded, if it had one."""
        fixture, fault = self.fixture, self.profile and self.profile["fault"]
        had_one = fixture and not fixture.guard and (fixture.symptom or fixture.outcome != "ok")
        return fault["items"] / fault["of"] if had_one and fault and fault["items"] else None


def fixture_paths(folder: Path) -> list[Path]:
    """The `.json` files at any depth under `folder`, but for hidden ones; or `folder` itself, if it is a file."""
    if folder.is_file():
        return [folder]
    if not folder.is_dir():
        raise Refused(f"There is no folder {folder}. Write fixtures there with `papayya pull --out {folder}`.")
    found = []
    for parent, folders, names in os.walk(folder, onerror=_refuse_folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if name.lower().endswith(".json") and name[0] != "."]
    if not found:
        raise Refused(f"{folder} holds no .json fixture, so nothing was verified. Write some with `papayya pull`.")
    return sorted(found)


def _refuse_folder(error: OSError) -> None:
    raise Refused(f"{error.filename} cannot be read: {error.strerror}. Nothing was verified.")


def read_case(path: Path) -> Case:
    try:
        if not path.is_file():
            raise Refused("It is not a regular file. Move it out of the folder.")
        if path.stat().st_size > FIXTURE_BYTES:
            raise Refused(f"A fixture is at most {FIXTURE_BYTES // limits.MIB} MiB. Move this file out of the folder.")
        fixture = read_fixture(jsontext.loads(path.read_bytes()))
        beside = (folder / fixture.profile for folder in path.absolute().parents if fixture.profile)
        found = next(filter(Path.is_file, beside), None)
        return Case(path, fixture, profile=_profile(found, found.stat().st_mtime_ns) if found else None)
    except (Refused, OSError) as error:
        return Case(path, None, error.message if isinstance(error, Refused) else f"{error.strerror}.")


@lru_cache(maxsize=64)
def _profile(path: Path, changed_at: int) -> Profile:
    try:
        if path.stat().st_size > PROFILE_BYTES:
            raise Refused(f"A profile is at most {PROFILE_BYTES // limits.MIB} MiB. Pull again.")
        return read_profile(jsontext.loads(path.read_bytes()))
    except Refused as refusal:
        raise Refused(f"Its profile, {path.name}, cannot be read. {refusal.message}") from None
