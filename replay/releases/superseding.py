"""An item is superseded when a later one that is ok has the same agent, tenant and `item_id`."""

from __future__ import annotations

from django.db import connection
from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from papayya.ledger.models import Item

OVERTAKEN = "superseded before it started"  # the reason of a member that was skipped after admission


def superseded() -> Q:
    """The test on items. It is one probe of the index `item_name` for each.

    Later is by the items' own clocks, since records can arrive late. A re-drive is as old as its source: it
    supersedes what its source would have, and never the source itself. The turns of a conversation share
    its id, and supersede nothing.
    """
    own = {name: OuterRef(name) for name in ("item_id", "tenant")}
    # Until it has statistics, PostgreSQL would take `item_scope`, and read all of a tenant's items for each.
    agent = F("agent__pk") + 0 if connection.vendor == "postgresql" else F("agent__pk")
    began, key = OuterRef("created_at"), OuterRef("pk")
    later = (
        Item.objects.filter(Exact(agent, OuterRef("agent__pk")), **own, outcome=Item.Outcome.OK, created_at__gte=began)
        .alias(began=Coalesce("replayed_from__created_at", "created_at"))
        .alias(key=Coalesce("replayed_from__pk", "pk"))
        .filter(Q(began__gt=began) | Q(began=began, key__gt=key))
        .filter(in_conversation=None, replayed_from__in_conversation=None)
    )
    return ~Q(item_id="") & Q(in_conversation=None) & Q(Exists(later))
