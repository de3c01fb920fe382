import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from tests.server import PAPAYYA, run

SAMPLES = sorted(path.parent for path in Path(__file__).parent.glob("samples/*/answers.json"))
INCIDENTS = sorted(Path(__file__).parent.glob("samples/*/incident"))


def home_of(sample, folder):
    """The sample's database and files, as `papayya up` left them."""
    home = folder / "home"
    shutil.copytree(sample / "files", home / "files")
    with closing(sqlite3.connect(home / "papayya.sqlite3")) as database:
        database.executescript((sample / "database.sql").read_text())
    return home


def manage(env, *arguments):
    return run([*PAPAYYA, "manage", *arguments], cwd=env["PYTHONPATH"], env=env)


def answers(env):
    result = run([sys.executable, "-m", "tests.formats.answers"], cwd=env["PYTHONPATH"], env=env)
    assert result.code == 0, result.err
    return result.json


def known_part(now, then):
    """`now`, without the keys that have been added since `then`."""
    if type(now) is type(then) is dict:
        return {key: known_part(value, then[key]) for key, value in now.items() if key in then}
    if type(now) is type(then) is list and len(now) == len(then):
        return list(map(known_part, now, then))
    return now
