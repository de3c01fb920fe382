"""Pages show the first eight characters of an id, so a term takes those too."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from papayya.core.errors import Refused
from papayya.core.messages import Message, term
from papayya.core.text import clip
from papayya.ledger.lookup import with_prefix
from papayya.ledger.models import Project

_ROWS = {"run": "runs", "preview": "previews", "probe": "probes"}  # the term, and a project's rows of that kind


def with_whole_ids(project: Project, terms: Mapping[str, Any]) -> dict[str, Any]:
    whole = dict(terms)
    for name, rows in _ROWS.items():
        if isinstance(start := terms.get(name), str) and 8 <= len(start.strip()) < 32:
            found = list(with_prefix(getattr(project, rows).all(), start).values_list("uuid", flat=True)[:2])
            if len(found) != 1:
                how_many = "Several ids start" if found else "No id starts"
                raise Refused(Message(term(name), f': {how_many} with "{clip(start)}". Give the whole id.'), field=name)
            whole[name] = found[0]
    return whole
