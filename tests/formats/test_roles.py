"""In the first release, a person's group was their role in all of their projects."""

import sqlite3
from contextlib import closing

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


def test_people_keep_the_access_that_they_had(tmp_path):
    home = home_of(SAMPLES[0], tmp_path)
    with closing(sqlite3.connect(home / "papayya.sqlite3")) as database:
        database.executescript(PEOPLE)

        assert manage(plain_env(PAPAYYA_HOME=home), "migrate").code == 0

        roles = database.execute("SELECT user_id, project_id, role FROM ledger_project_members ORDER BY 1, 2")
        assert list(roles) == [(1, 1, "viewer"), (2, 1, "releaser"), (2, 50, "releaser")]
