"""Where an item stands, by its triage mark, its flags and its latest re-drive.

Whatever offers or counts items asks here: a source can stay marked `replayed` after its re-drive has failed.
"""

from __future__ import annotations

from enum import StrEnum
from typing import Any
from uuid import UUID

from django.db.models import Case, CharField, Exists, F, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact, In

from papayya.ledger.models import Item, Project
from signals.flags import flagged

SET_ASIDE = (Item.Triage.ACKNOWLEDGED, Item.Triage.DISMISSED)  # the marks that a person gives
_VERDICT = "membership__verdict"  # of a re-drive, in `replay.releases`


class Standing(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    IN_RELEASE = "in_release"
    IN_REVIEW = "in_review"
    DISMISSED = "dismissed"
    RECOVERED = "recovered"


OUTSTANDING = (Standing.OPEN, Standing.ACKNOWLEDGED, Standing.IN_RELEASE, Standing.IN_REVIEW)


def standing(project: Project, *, case: UUID | str | None = None) -> Any:
    """An expression on items that gives each one's `Standing`.

    A flagged re-drive has put nothing right, whatever its verdict. Nor, for `case`, has one that shows its symptom.
    """
    flags = flagged(project)
    sound = ~flags
    if case:  # in `replay.cases`
        sound &= ~Q(Exists(Item.objects.filter(pk=OuterRef("pk"), in_cases__case__uuid=case)))

    def by_latest_redrive(*good: str) -> Any:
        word = Case(
            When(Q(sound, **{f"{_VERDICT}__in": good}), then=Value(Standing.RECOVERED.value)),
            When(In(OuterRef("triage"), SET_ASIDE), then=OuterRef("triage")),
            When(Q(**{_VERDICT: "pending"}), then=Value(Standing.IN_RELEASE.value)),
            When(triage__in=SET_ASIDE, then=F("triage")),  # it stood in the triage feed for its source
            When(Q(sound, **{_VERDICT: "needs_review"}), then=Value(Standing.IN_REVIEW.value)),
            default=Value(Standing.OPEN.value),
            output_field=CharField(),
        )
        return Coalesce(Subquery(attempts().annotate(word=word).values("word")[:1]), "triage")

    return Case(
        When(triage=Item.Triage.OPEN, then=Value(Standing.OPEN.value)),
        When(flags, then=by_latest_redrive("recovered")),  # "still ok" does not answer a flag
        default=by_latest_redrive("recovered", "still_ok"),
        output_field=CharField(),
    )


def attempts(source: str = "pk") -> QuerySet[Item]:
    """For a subquery: the re-drives of the outer item that were not cancelled, latest first."""
    return Item.objects.filter(replayed_from=OuterRef(source)).exclude(state=Item.State.CANCELLED).order_by("-pk")


def outstanding(project: Project, *, case: UUID | str | None = None) -> Q:
    """No re-drive has put it right, and nobody has dismissed it."""
    return Q(In(standing(project, case=case), [word.value for word in OUTSTANDING]))


def recovered(project: Project, *, case: UUID | str | None = None) -> Q:
    """A re-drive has put it right. One that was ok all along has not recovered."""
    was_bad = Exists(Item.objects.filter(replayed_from=OuterRef("pk"), **{_VERDICT: "recovered"}))
    return Q(was_bad, Exact(standing(project, case=case), Standing.RECOVERED.value))


def handed_back(project: Project) -> Q:
    """A release took it, and did not put it right."""
    return Q(triage=Item.Triage.REPLAYED) & Q(Exact(standing(project), Standing.OPEN.value))


def untriaged(project: Project) -> Q:
    """Outstanding, and in nobody's hands: what a cohort and the triage feed offer."""
    marks = Q(triage__in=(Item.Triage.OPEN, Item.Triage.REPLAYED))  # so that the index on triage is used
    return marks & (Q(triage=Item.Triage.OPEN) | handed_back(project))


def one_row_each(items: QuerySet[Item]) -> QuerySet[Item]:
    """For the feed. A re-drive stands there for its source, until someone sets that source aside."""
    has_a_row = Exists(items.filter(replayed_from=OuterRef("pk")))
    set_aside = Exists(Item.objects.filter(pk=OuterRef("replayed_from"), triage__in=SET_ASIDE))
    # The cheap tests come first, since PostgreSQL computes each subquery whole when it first needs it.
    return items.exclude(Q(triage=Item.Triage.REPLAYED) & Q(has_a_row)).exclude(
        Q(origin=Item.Origin.RELEASE) & Q(set_aside)
    )


def as_sources(items: QuerySet[Item]) -> QuerySet[Item]:
    """`items`, with each re-drive replaced by its source."""
    return Item.objects.filter(pk__in=items.order_by().values(key=Coalesce("replayed_from", "pk")))
