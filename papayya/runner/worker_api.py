"""What `papayya worker` calls: `queue.Lease`, over HTTP."""

from __future__ import annotations

import uuid

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from papayya.core import limits
from papayya.ledger.serializers import NEW_RECORD
from papayya.runner import workers
from papayya.runner.api import DeclaredAgent, name_field
from papayya.sdk.agents import MOST_CONCURRENCY
from papayya.sdk.work import LONGEST_LEASE, SHORTEST_LEASE, Work
from papayya.site.api.documents import Json
from papayya.site.api.views import ProjectViewSet, Strict

_MOST_AGENTS = 1_000


class WorkerAgent(DeclaredAgent):
    version = name_field()


class Offer(Strict):
    agents = serializers.ListField(child=WorkerAgent(), max_length=_MOST_AGENTS)


class Registration(Offer):
    make_current = serializers.BooleanField(default=False, help_text="Even if a newer version is current.")


class RegisteredAgent(serializers.Serializer):
    name = serializers.CharField()
    version = serializers.CharField()
    current_version = serializers.CharField()


class Registered(serializers.Serializer):
    agents = RegisteredAgent(many=True)


class Renewal(Strict):
    seconds = serializers.FloatField(
        default=None,
        allow_null=True,
        min_value=SHORTEST_LEASE,
        max_value=LONGEST_LEASE,
        help_text="How long the lease lasts. The default is the server's own.",
    )


class LeaseRequest(Offer, Renewal):
    capacity = serializers.IntegerField(
        required=False,
        min_value=1,
        max_value=MOST_CONCURRENCY,
        help_text="The most items of a version that the worker can run at once. Without it, no version is shared.",
    )


class GrantedLease(serializers.Serializer):
    token = serializers.UUIDField()
    agent = serializers.CharField(source="version.agent.name")
    seconds = serializers.FloatField()


class Leases(serializers.Serializer):
    leases = GrantedLease(many=True)


class ClaimRequest(Renewal):
    limit = serializers.IntegerField(min_value=0, max_value=limits.BATCH_ITEMS, help_text="0 only renews the lease.")
    stopping = serializers.BooleanField(default=False, help_text="Give up each slot as its item finishes.")
    most = serializers.IntegerField(
        required=False, min_value=1, max_value=limits.BATCH_ITEMS, help_text="From the answer to the last claim."
    )


class Claimed(serializers.Serializer):
    items = serializers.ListField(child=Json(Work))
    next_due = serializers.FloatField(allow_null=True, help_text="Seconds until there is more, if that is known.")
    most = serializers.IntegerField(help_text="How many items of this size one answer should hold.")
    slots = serializers.IntegerField(help_text="How many items the worker may run at once from now on.")


class Finished(Strict):
    items = serializers.ListField(child=Json(NEW_RECORD), max_length=limits.BATCH_ITEMS)

    def validate_items(self, items: list[object]) -> list[object]:
        if any(type(item) is not dict for item in items):
            raise serializers.ValidationError("Each must be a record, as a JSON object.")
        return items


class Unstarted(Strict):
    ids = serializers.ListField(child=serializers.UUIDField(), max_length=limits.BATCH_ITEMS)


class WorkerView(ProjectViewSet):
    scopes = dict.fromkeys(("register", "leave"), "work")

    @extend_schema(request=Registration, responses=Registered)
    @action(detail=False, methods=["post"])
    def register(self, request: Request) -> Response:
        """Declare the versions that a worker runs. One that is new, and newer than the current one, replaces it."""
        body = self.body(Registration)
        done = workers.register(self.project, body["agents"], make_current=body["make_current"], actor=self.actor)
        return Response(Registered({"agents": done}).data)

    @extend_schema(request=Offer, responses={204: None})
    @action(detail=False, methods=["post"])
    def leave(self, request: Request) -> Response:
        """Say that a worker has stopped."""
        workers.leave(self.project, self.body(Offer)["agents"])
        return Response(status=204)


class LeaseView(ProjectViewSet):
    lookup_url_kwarg, lookup_value_converter = "token", "uuid"
    scopes = dict.fromkeys(("create", "claim", "renew", "record", "give_back", "destroy"), "work")

    @extend_schema(request=LeaseRequest, responses={200: Leases})
    def create(self, request: Request) -> Response:
        """Lease those of the versions that could use another worker. It also shows that the worker is connected."""
        body = self.body(LeaseRequest)
        leases = workers.lease_waiting(self.project, body["agents"], body["seconds"], body.get("capacity"))
        return Response(Leases({"leases": leases}).data)

    @extend_schema(request=ClaimRequest, responses=Claimed)
    @action(detail=True, methods=["post"])
    def claim(self, request: Request, token: uuid.UUID) -> Response:
        """Items that may start now. Every route of a lease answers 404 once the lease is lost."""
        body = self.body(ClaimRequest)
        lease = workers.find_lease(self.project, token, body["seconds"])
        lease.most = body.get("most", lease.most)
        if body["stopping"]:
            lease.wind_down()
        works = lease.claim(body["limit"])
        next_due = lease.next_due() if len(works) < body["limit"] else None
        return Response({"items": works, "next_due": next_due, "most": lease.most, "slots": lease.slots})

    @extend_schema(request=Renewal, responses={204: None})
    @action(detail=True, methods=["post"])
    def renew(self, request: Request, token: uuid.UUID) -> Response:
        """Extend the lease, on the version and on all that was claimed."""
        if not workers.find_lease(self.project, token, self.body(Renewal)["seconds"]).renew():
            raise workers.lost()
        return Response(status=204)

    @extend_schema(request=Finished, responses={204: None})
    @action(detail=True, methods=["post"])
    def record(self, request: Request, token: uuid.UUID) -> Response:
        """Record results. It is safe to send again: one for an item that the lease does not hold is dropped."""
        lease = workers.find_lease(self.project, token)
        lease.most = limits.BATCH_ITEMS  # the worker has already limited the batch by its size
        lease.record(self.body(Finished)["items"])
        return Response(status=204)

    @extend_schema(request=Unstarted, responses={204: None})
    @action(detail=True, methods=["post"], url_path="give-back")
    def give_back(self, request: Request, token: uuid.UUID) -> Response:
        """Return items that never started."""
        workers.find_lease(self.project, token).give_back(self.body(Unstarted)["ids"])
        return Response(status=204)

    @extend_schema(responses={204: None})
    def destroy(self, request: Request, token: uuid.UUID) -> Response:
        """End the lease. What it still holds is queued again."""
        workers.find_lease(self.project, token).end()
        return Response(status=204)
