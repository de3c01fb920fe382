from __future__ import annotations

from typing import Any

from django.db.models import QuerySet
from django_filters import rest_framework as filters

from papayya.ledger.lookup import find_agent
from recovery.drift.models import Episode


class AgentFilter(filters.FilterSet):
    agent = filters.CharFilter(method="by_agent", strip=False)

    def by_agent(self, rows: QuerySet[Any], name: str, agent: str) -> QuerySet[Any]:
        """An unknown agent is refused, since an empty list would read as good news."""
        return rows.filter(agent=find_agent(self.request.auth.project, agent))


class EpisodeFilter(AgentFilter):
    state = filters.ChoiceFilter(
        choices=Episode.State.choices,
        error_messages={"invalid_choice": f"It must be one of {', '.join(Episode.State.values)}."},
    )
