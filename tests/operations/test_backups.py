"""The steps of docs/operations.md, on a database that has a little of everything."""

import fcntl
import shutil
import subprocess

import psycopg
import pytest

from tests.formats.support import SAMPLES, answers, home_of, manage
from tests.server import plain_env, scratch_services
from tests.support import needs_postgres


@pytest.fixture
def home(tmp_path):
    home = home_of(SAMPLES[-1], tmp_path)
    assert manage(plain_env(PAPAYYA_HOME=home), "migrate").code == 0
    return home


def test_a_backup_of_sqlite_is_a_home(home, tmp_path):
    env, backup = plain_env(PAPAYYA_HOME=home), tmp_path / "backups" / "monday"
    before = answers(env)

    assert manage(env, "backup", backup).code == 0
    assert "exists already" in manage(env, "backup", backup).err

    assert (backup / "secret_key").read_text() == (home / "secret_key").read_text()
    shutil.rmtree(home)
    assert answers(plain_env(PAPAYYA_HOME=backup)) == before


def test_a_backup_of_the_wrong_home_is_refused(tmp_path):
    result = manage(plain_env(PAPAYYA_HOME=tmp_path / "mistyped"), "backup", tmp_path / "backup")

    assert (result.code, "There is no database" in result.err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["mistyped"]


@needs_postgres
def test_a_home_moves_to_postgres_where_it_is_backed_up_and_restored(home, tmp_path):
    before, backup = answers(plain_env(PAPAYYA_HOME=home)), tmp_path / "backup"
    with scratch_services() as first, scratch_services() as second:
        env = plain_env(PAPAYYA_HOME=tmp_path / "new", **first)
        with (home / "up.lock").open("a") as running:
            fcntl.flock(running, fcntl.LOCK_EX)
            assert "Stop it first" in manage(env, "movefrom", home).err

        moved = manage(env, "movefrom", home)

        assert moved.code == 0, moved.err
        assert answers(env) == before  # it also inserts a key, which needs the sequences to have moved
        assert "holds projects or users already" in manage(env, "movefrom", home).err

        assert manage(env, "backup", backup).code == 0
        subprocess.check_call(["pg_restore", "--no-owner", "--dbname", second["DATABASE_URL"], backup / "papayya.dump"])
        shutil.copytree(backup / "files", tmp_path / "restored" / "files")

        assert answers(plain_env(PAPAYYA_HOME=tmp_path / "restored", **second)) == before


@needs_postgres
def test_a_move_leaves_somebody_elses_database_as_it_was(home, tmp_path):
    with scratch_services() as services, psycopg.connect(services["DATABASE_URL"], autocommit=True) as theirs:
        theirs.execute("CREATE TABLE invoices (id integer)")

        refused = manage(plain_env(PAPAYYA_HOME=tmp_path / "new", **services), "movefrom", home)

        assert (refused.code, 'such as "invoices"' in refused.err) == (2, True), refused.err
        assert theirs.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall() == [
            ("invoices",)
        ]
