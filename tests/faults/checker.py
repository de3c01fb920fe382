"""What must hold after any fault. It reads the tables with plain SQL, and not through the server's models."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field

from papayya.core.compression import decompress

STEPS = 4  # three, and the output
TURNS = 30  # of a conversation
UNSEARCHABLE = """
    SELECT i.item_id FROM ledger_item i WHERE i.state = 'finished'
    AND NOT EXISTS (SELECT 1 FROM ledger_searchdocument d WHERE d.item_id = i.id)"""
UNFINISHED = "SELECT uuid, state FROM releases_release WHERE state NOT IN ('finished', 'cancelled')"

_MEMBERS = "SELECT count(*) FROM releases_member m WHERE m.release_id = r.id"
_RULES = {
    "a release did not finish": UNFINISHED,
    "an item is not whole": f"""
        SELECT i.item_id FROM ledger_item i WHERE i.state <> 'cancelled' AND (
            i.state <> 'finished'
            OR NOT EXISTS (SELECT 1 FROM ledger_itemrecord r WHERE r.item_id = i.id)
            OR (SELECT count(*) FROM ledger_step s WHERE s.item_id = i.id)
                <> CASE WHEN i.origin = 'release' THEN 1
                    WHEN substr(i.item_id, 1, 5) = 'chat-' THEN {TURNS + 1} ELSE {STEPS} END)""",
    "an item cannot be searched": UNSEARCHABLE,
    "an item does not have its one finding": """
        SELECT i.item_id FROM ledger_item i WHERE i.origin <> 'release' AND substr(i.item_id, 1, 5) = 'item-' AND (
            SELECT min(f.result) || count(*) FROM ledger_finding f WHERE f.item_id = i.id
        ) IS DISTINCT FROM CASE i.outcome WHEN 'ok' THEN 'passed1' ELSE 'found1' END""",
    "a job is left on the queue": "SELECT item_id FROM runner_job",
    "the sequence has a gap": """
        SELECT s.last FROM ledger_sequence s
        WHERE s.last <> (SELECT count(DISTINCT sequence) FROM ledger_item i WHERE i.project_id = s.project_id)""",
    "a release is not whole": f"""
        SELECT r.uuid FROM releases_release r JOIN recovery_preview p ON p.id = r.preview_id
        WHERE p.total <> r.released OR ({_MEMBERS}) <> r.released
            OR (SELECT count(*) FROM ledger_item i WHERE i.run_id = r.run_id) <> r.released""",
    "a release's results do not add up": f"""
        SELECT r.uuid FROM releases_release r WHERE r.state = 'finished'
        AND (r.done <> r.released OR r.in_flight <> 0 OR ({_MEMBERS} AND m.verdict = 'pending') > 0)""",
    "an item is marked replayed with no release": """
        SELECT i.item_id FROM ledger_item i WHERE i.triage = 'replayed' AND i.origin <> 'release'
        AND NOT EXISTS (SELECT 1 FROM releases_member m WHERE m.source_id = i.id)""",
    "an item was re-driven twice": """
        SELECT replayed_from_id FROM ledger_item WHERE origin = 'release' GROUP BY 1 HAVING count(*) > 1""",
    "quota does not add up": """
        SELECT used, executed FROM (SELECT coalesce(sum(used), 0) AS used FROM ledger_usage) u,
            (SELECT count(*) AS executed FROM ledger_item WHERE origin IN ('run', 'release') AND state <> 'cancelled') e
        WHERE used <> executed""",
}


@dataclass
class Acknowledged:
    items: set = field(default_factory=set)  # by item_id, which no constraint keeps unique
    signals: set = field(default_factory=set)
    releases: set = field(default_factory=set)
    conversations: dict = field(default_factory=dict)  # the digest of each one's turns


def check(query, acknowledged, strays):
    """Each rule that is broken, with a few of the rows that break it."""
    problems = {rule: query(sql) for rule, sql in _RULES.items()} | {"a process is left": list(strays.items())}
    for kind, promised, sql in (
        ("an item", acknowledged.items, "SELECT item_id FROM ledger_item WHERE origin <> 'release'"),
        ("a signal", acknowledged.signals, "SELECT external_id FROM signals_signal"),
        ("a release", acknowledged.releases, "SELECT uuid FROM releases_release"),
    ):
        stored = Counter(_plain(name) for (name,) in query(sql))
        problems[f"{kind} is lost"] = [name for name in promised if _plain(name) not in stored]
        problems[f"{kind} is stored twice"] = [name for name, times in stored.items() if times > 1]
    problems["a conversation is not as it was sent"] = [
        name for name, digest in acknowledged.conversations.items() if _stored_digest(query, name) != digest
    ]
    return {rule: rows[:5] for rule, rows in problems.items() if rows}


def digest_of(steps):
    turns = [(step["input"], step["output"]) for step in steps if step["label"] == "chat"]
    return hashlib.sha256(json.dumps(turns).encode()).hexdigest()


def _stored_digest(query, name):
    joined = "ledger_itemrecord r JOIN ledger_item i ON i.id = r.item_id"
    for plain, compressed in query(f"SELECT r.body, r.compressed FROM {joined} WHERE i.item_id = '{name}'"):
        return digest_of(json.loads(plain or decompress(bytes(compressed)))["steps"])


def _plain(name):
    return str(name).replace("-", "")  # SQLite keeps a UUID without them
