"""Answering the terms that need the records themselves: inputs and regular expressions.

A request scans for a few seconds, and keeps what it found. If items are left it is refused, and the next one goes on.
"""

from __future__ import annotations

import time
from functools import reduce
from operator import or_

from django.db import transaction
from django.db.models import Exists, Q, QuerySet

from papayya.core.errors import Refused
from papayya.core.expressions.terms import Subject
from papayya.core.expressions.tree import Expression, terms_of
from papayya.core.text import counted
from papayya.ledger import bulk
from papayya.ledger.models import Item, ItemRecord, Scan, ScanResult
from papayya.ledger.search.queries import Scope, filters, needs_a_scan, scan_digest, scan_results

SECONDS = 4
UNFINISHED = "still_searching"
_BATCH = 2_000


def scan(expression: Expression, items: QuerySet[Item], scope: Scope) -> None:
    """Open those of `items` that the other terms leave undecided."""
    terms = [term for term in dict.fromkeys(terms_of(expression)) if needs_a_scan(term)]
    if not terms:
        return
    unasked = reduce(or_, (~Q(Exists(scan_results(term, scope.project))) for term in terms))
    waiting = items.filter(unasked, filters(expression, scope).unknown, state=Item.State.FINISHED, purged_at=None)
    scans = {term: Scan.objects.get_or_create(project_id=scope.project, digest=scan_digest(term))[0] for term in terms}
    deadline, after = time.monotonic() + SECONDS, 0
    while keys := list(waiting.filter(pk__gt=after).order_by("pk").values_list("pk", flat=True)[:_BATCH]):
        if after and time.monotonic() > deadline:
            left = waiting.filter(pk__gt=after).count()
            message = (
                f"Searching the records: {counted(left, 'item')} to go. Ask again to go on, or narrow the selection."
            )
            raise Refused(message, code=UNFINISHED, status=409, left=left)
        rows, after = [], keys[-1]
        for stored in ItemRecord.objects.filter(item__among=keys).order_by("pk").iterator(20):
            item = Subject(stored.load())
            rows += [{"scan_id": scans[term].pk, "item_id": stored.pk, "holds": term.holds(item)} for term in terms]
            if time.monotonic() > deadline:
                after = stored.pk
                break
        with transaction.atomic():
            bulk.insert_rows(ScanResult, rows)
