"""Which items and signals a purge takes, and its progress through them. `erasing.py` does the deleting."""

from __future__ import annotations

from typing import Any

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.utils import timezone

from papayya.core.errors import Refused
from papayya.core.messages import Message, term
from papayya.ledger import audit, locks
from papayya.ledger.lookup import find_agent
from papayya.ledger.models import Item, Project
from papayya.operations import erasing
from papayya.operations.models import Purge
from replay.audits import purging as sealed
from replay.audits.models import SealedRun
from replay.releases.models import Member
from replay.releases.results import delivery
from replay.releases.states import ENDED
from signals.models import Signal
from signals.naming import named, near

BATCH = 200


def plan(project: Project, **terms: Any) -> Purge:
    """An unsaved purge, with the figures that it would end on."""
    job = _checked(project, terms)
    matching = _matching(job)
    taken = _with_redrives(job, _free(job, matching))
    signals = named(erasing.erasable_signals(job)).filter(Q(named__in=taken.values("pk")) | _unmatched(job))
    job.items, job.signals = taken.count(), signals.count()
    job.sealed_runs = SealedRun.objects.filter(Q(item__in=taken.values("pk")) | _uploaded(job)).count()
    job.spared = matching.exclude(pk__in=taken.values("pk")).count()
    return job


@transaction.atomic
def start(project: Project, *, actor: str, **terms: Any) -> Purge:
    job = _checked(project, terms)
    job.created_by, job.last = actor, Item.objects.aggregate(last=Max("pk"))["last"] or 0
    job.save()
    audit.note(project, actor, "purge.start", job, **{name: str(value) for name, value in terms.items()})
    return job


def has_work(job: Purge) -> bool:
    kinds = (_free(job, _matching(job)), _unmatched_signals(job), SealedRun.objects.filter(_uploaded(job)))
    return any(rows.exists() for rows in kinds)


def advance(job: Purge) -> None:
    """One batch. It is found before any lock is taken, and checked again under those that a release would need."""
    ahead = _matching(job).filter(pk__gt=job.after, pk__lte=job.last)
    keys = list(ahead.order_by("pk").values_list("pk", flat=True)[:BATCH])
    signals = [] if keys else list(_unmatched_signals(job).values_list("pk", flat=True)[:BATCH])
    with transaction.atomic():
        locks.lock_admission(job.project)
        locks.lock_items(job.project)
        if not Purge.objects.filter(pk=job.pk, after=job.after, signals=job.signals, finished_at=None).exists():
            return  # another worker has done this batch
        if keys:
            sources = list(_free(job, Item.objects.filter(pk__in=keys)).values_list("pk", flat=True))
            taken = list(_with_redrives(job, sources).values_list("pk", flat=True))
            job.signals += erasing.erase_signals(job, _naming(job, taken))
            job.sealed_runs += sealed.purge(SealedRun.objects.filter(item__in=taken), actor=job.created_by)
            erasing.erase_items(job, taken)
            job.items += len(taken)
            job.spared += len(set(keys) - set(taken))
            job.after = keys[-1]
        elif signals:
            job.signals += erasing.erase_signals(job, signals)
        else:
            job.sealed_runs += sealed.purge(SealedRun.objects.filter(_uploaded(job)), actor=job.created_by)
            job.finished_at = timezone.now()
            figures = {name: getattr(job, name) for name in ("items", "signals", "sealed_runs", "spared")}
            audit.note(job.project, audit.SYSTEM, "purge.finish", job, **figures)
        job.save()


def _checked(project: Project, terms: dict[str, Any]) -> Purge:
    job = Purge(project=project, **terms)
    if not (job.older_than or job.tenant or job.item_id):
        needed = term("older_than"), ", ", term("tenant"), " or ", term("item_id")
        raise Refused(Message("A purge needs ", *needed, ". Nothing was deleted."), code="unbounded")
    if job.agent:
        find_agent(project, job.agent)
    return job


def _terms(job: Purge, time: str, agent: str) -> Q:
    terms = {f"{time}__lt": job.older_than, agent: job.agent, "tenant": job.tenant, "item_id": job.item_id}
    return Q(**{name: value for name, value in terms.items() if value})


def _unpurged(job: Purge) -> QuerySet[Item]:
    items = Item.objects.filter(project=job.project)
    return items.filter(purged_at=None) if job.payloads_only else items.exclude(state=Item.State.PURGED)


def _matching(job: Purge) -> QuerySet[Item]:
    return _unpurged(job).filter(_terms(job, "created_at", "agent__name"))


def _free(job: Purge, items: QuerySet[Item]) -> QuerySet[Item]:
    needed = [Member.objects.exclude(release__state__in=ENDED)]
    if not (job.tenant or job.item_id):  # an erasure waits for nobody to apply a result
        needed.append(delivery.unwritten(job.project))
    unused = [~Exists(members.filter(**{side: OuterRef("pk")})) for members in needed for side in ("source", "redrive")]
    return items.filter(*unused, state__in=(Item.State.FINISHED, Item.State.CANCELLED))


def _with_redrives(job: Purge, sources: Any) -> QuerySet[Item]:
    """A re-drive holds its source's input, so it goes with it, however new it is."""
    wanted = Item.objects.filter(Q(pk__in=sources) | Q(replayed_from__in=sources))
    return wanted.filter(purged_at=None) if job.payloads_only else wanted.exclude(state=Item.State.PURGED)


def _naming(job: Purge, keys: list[int]) -> list[int]:
    """They go first: with its item gone, a signal would name another that has the same `item_id`."""
    signals = near(erasing.erasable_signals(job), keys)
    return list(signals.filter(named__in=keys).values_list("pk", flat=True))


def _uploaded(job: Purge) -> Q:
    """The sealed runs of items that this server never had. They name no agent."""
    terms = {"created_at__lt": job.older_than, "tenant": job.tenant, "item_name": job.item_id}
    given = {name: value for name, value in terms.items() if value}
    return Q(pk=None) if job.agent else Q(project=job.project, item=None, created_at__lte=job.created_at, **given)


def _unmatched(job: Purge) -> Q:
    return _terms(job, "occurred_at", "agent") & Q(named__isnull=True, created_at__lte=job.created_at)


def _unmatched_signals(job: Purge) -> QuerySet[Signal]:
    return named(erasing.erasable_signals(job)).filter(_unmatched(job))
