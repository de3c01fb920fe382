"""What the first release stored in one place, and a migration has moved to another."""

import sqlite3
from contextlib import closing

import pytest

from tests.formats.support import SAMPLES, home_of, manage
from tests.server import plain_env

PEOPLE = """
INSERT INTO ledger_project (id, name, created_at) VALUES (50, 'second', '2026-01-01');
INSERT INTO auth_user
    (id, username, password, is_superuser, last_name, first_name, email, is_staff, is_active, date_joined)
    SELECT column1, column2, '', 0, '', '', '', 1, 1, '2026-01-01'
    FROM (VALUES (1, 'reads'), (2, 'two groups'), (3, 'no group'), (4, 'no project'));
INSERT INTO auth_user_groups (user_id, group_id) VALUES (1, 1), (2, 3), (2, 2), (4, 4);
INSERT INTO ledger_project_members (project_id, user_id) VALUES (1, 1), (1, 2), (50, 2), (1, 3);
"""

# Two copies of the sample's run, which were both said to recover it.
CORRECTIONS = """
CREATE TEMP TABLE copy AS SELECT * FROM audits_sealedrun;
UPDATE copy SET id = 2, uuid = printf('%032d', 2), digest = 2, recovers_id = 1, recovered = 1;
UPDATE copy SET recovery_text = '{"comparison": {"same_spec": true}}';
INSERT INTO audits_sealedrun SELECT * FROM copy;
UPDATE copy SET id = 3, uuid = printf('%032d', 3), digest = 3, recovery_text = '{"comparison": {"same_spec": false}}';
INSERT INTO audits_sealedrun SELECT * FROM copy;
"""


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    home = home_of(SAMPLES[0], tmp_path_factory.mktemp("sample"))
    with closing(sqlite3.connect(home / "papayya.sqlite3")) as database:
        database.executescript(PEOPLE + CORRECTIONS)
        assert manage(plain_env(PAPAYYA_HOME=home), "migrate").code == 0
        yield lambda query: sorted(database.execute(query))


def test_a_persons_group_becomes_their_role_in_each_of_their_projects(rows):
    roles = rows("SELECT user_id, project_id, role FROM ledger_project_members")

    assert roles == [(1, 1, "viewer"), (2, 1, "releaser"), (2, 50, "releaser")]


def test_corrections_stay_linked_and_a_doubtful_one_is_audited_again(rows):
    assert rows("SELECT new_id, old_id, recovered FROM audits_correction") == [(2, 1, 1), (3, 1, None)]
    assert rows("SELECT id FROM audits_sealedrun WHERE state = 'queued'") == [(3,)]


def test_what_an_approved_adapter_was_proved_on_counts_as_repaired(rows):
    assert rows("SELECT DISTINCT accepted, repaired FROM repairs_observation") == [(0, 1), (1, 0)]
