"""Items and steps are narrow rows derived from the record. They hold none of its values, as `ItemRecord` does."""

from __future__ import annotations

import json
import uuid
from functools import cached_property
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from papayya.core import compression, jsontext
from papayya.core.facts import Facts
from papayya.core.record import Record
from papayya.core.variants import Slots, decode
from papayya.ledger.models.agents import Agent, AgentVersion
from papayya.ledger.models.projects import Project, Usage


class Run(models.Model):
    """The items that were submitted together."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="runs")
    uuid = models.UUIDField(default=uuid.uuid4)
    origin = models.CharField(max_length=10)  # one of Item.Origin
    version = models.ForeignKey(AgentVersion, models.SET_NULL, null=True, blank=True)  # what `papayya run` executes
    usage = models.ForeignKey(Usage, models.SET_NULL, null=True, blank=True)  # where its quota was reserved
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "uuid"], name="one_run_an_id")]

    def __str__(self) -> str:
        return str(self.uuid)


class Item(models.Model):
    """One execution of an agent on one input. The API's `id` is `uuid`; `item_id` is the user's own name for it."""

    class State(models.TextChoices):
        STAGED = "staged"  # part of a run that has not been started; no selection sees it
        QUEUED = "queued"
        RUNNING = "running"
        FINISHED = "finished"
        CANCELLED = "cancelled"  # never executed; no selection sees it
        PURGED = "purged"  # deleted, but for the row that an ended release points at; no selection sees it

    class Outcome(models.TextChoices):
        OK = "ok", "ok"
        DEGRADED = "degraded", "degraded"
        FAILED = "failed", "failed"

    class Origin(models.TextChoices):
        SDK = "sdk", "SDK"
        IMPORT = "import"
        OTLP = "otlp", "OpenTelemetry"
        RUN = "run"
        RELEASE = "release"

    class Triage(models.TextChoices):
        OPEN = "", "open"
        ACKNOWLEDGED = "acknowledged"
        DISMISSED = "dismissed"
        REPLAYED = "replayed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="items", db_index=False)
    uuid = models.UUIDField(default=uuid.uuid4)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="items", db_index=False)
    version = models.ForeignKey(AgentVersion, models.RESTRICT, null=True, blank=True, db_index=False)
    run = models.ForeignKey(Run, models.RESTRICT, null=True, blank=True, related_name="items")
    item_id = models.CharField(max_length=255, blank=True)
    tenant = models.CharField(max_length=255, blank=True)
    in_conversation = models.BooleanField(null=True, blank=True)  # true if `item_id` names one, and otherwise null
    origin = models.CharField(max_length=10, choices=Origin)
    replayed_from = models.ForeignKey(
        "self", models.SET_NULL, null=True, blank=True, related_name="redrives", db_index=False
    )
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)  # when its record was last written
    purged_at = models.DateTimeField(null=True, blank=True)  # since when its record holds facts alone

    state = models.CharField(max_length=10, choices=State)
    sequence = models.BigIntegerField(null=True, blank=True)
    finished_at = models.DateTimeField(null=True, blank=True)  # when it produced its output, by its own clock
    triage = models.CharField(max_length=12, choices=Triage, blank=True, default=Triage.OPEN)

    outcome = models.CharField(max_length=8, choices=Outcome, blank=True)  # empty until it has finished
    reason = models.CharField(max_length=255, blank=True)
    grader = models.PositiveSmallIntegerField(default=0)
    outline = models.BigIntegerField(default=0)  # equal for items whose steps have the same shapes
    input_problem = models.CharField(max_length=10, blank=True)  # see `core.record.input_problem`
    duration_ms = models.FloatField(null=True, blank=True)
    model = models.CharField(max_length=255, blank=True)  # of its last model call
    cost = models.BigIntegerField(null=True, blank=True)  # picodollars, over the calls that could be priced
    unpriced = models.PositiveIntegerField(default=0)  # the calls that could not

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "uuid"], name="one_item_an_id"),
            models.UniqueConstraint(fields=["project", "sequence"], name="one_item_a_sequence"),
        ]
        indexes = [
            models.Index(fields=["project", "created_at"], name="item_time"),
            models.Index(fields=["project", "triage", "outcome", "created_at"], name="item_triage"),
            models.Index(
                fields=["agent", "tenant", "created_at", "state", "outcome", "cost", "unpriced"], name="item_scope"
            ),
            models.Index(fields=["item_id", "tenant", "agent", "outcome", "created_at"], name="item_name"),
            models.Index(fields=["replayed_from"], name="item_source", condition=Q(replayed_from__isnull=False)),
            models.Index(fields=["state"], name="item_open", condition=Q(sequence__isnull=True)),
        ]

    def __str__(self) -> str:
        return self.item_id or str(self.uuid)


class ItemRecord(models.Model):
    """An item's record, as JSON text: a JSON column would reorder keys, respell numbers and refuse NUL.

    Read it through `load()` or `body`, and write the columns that `columns_for` gives.
    """

    item = models.OneToOneField(Item, models.CASCADE, primary_key=True, related_name="record")
    plain = models.TextField(db_column="body")  # a short record, or one from before records were compressed
    size = models.IntegerField(null=True)  # the length of `body`, unless it is `plain`
    compressed = models.BinaryField(null=True)
    appended = models.IntegerField(null=True)  # how many more steps it has, as `AppendedStep` rows

    @staticmethod
    def columns_for(body: str) -> dict[str, Any]:
        if len(body) < compression.SMALLEST:
            return {"plain": body, "size": None, "compressed": None}
        return {"plain": "", "size": len(body), "compressed": compression.compress(body.encode())}

    def equals(self, columns: dict[str, Any]) -> bool:
        return all(getattr(self, name) == value for name, value in columns.items())

    @property
    def body(self) -> str:
        return jsontext.dumps(self.load()) if self.appended else self._text()

    @property
    def start(self) -> Record:
        """The record without its appended steps."""
        return json.loads(self._text())

    def load(self) -> Record:
        record = self.start
        if self.appended:
            rows = AppendedStep.objects.filter(item=self.pk).order_by("pk").values_list("compressed", flat=True)
            steps = [json.loads(compression.decompress(bytes(step))) for step in rows[: self.appended]]
            if len(steps) < self.appended:  # the item ended after this row was read
                return ItemRecord.objects.get(pk=self.pk).load()
            record["steps"] += steps
        return record

    def _text(self) -> str:
        return self.plain or compression.decompress(bytes(self.compressed or b"")).decode()


class AppendedStep(models.Model):
    """A step of a running item, which joins the item's record when that is next written whole."""

    item = models.ForeignKey(Item, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=64)  # a digest of the step's `key`
    compressed = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["item", "key"], name="appended_step")]


class Layout(models.Model):
    """How to read `Step.variants`, for a label whose paths and marks vary too much for a `Shape` of each kind."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    label = models.CharField(max_length=255)
    pairs = models.JSONField(default=list)  # `slots`, as a list, since a JSON column would reorder keys

    class Meta:
        constraints = [models.UniqueConstraint(fields=["agent", "label"], name="one_layout_a_label")]

    @cached_property
    def slots(self) -> Slots:
        return {path: list(map(tuple, known)) for path, known in self.pairs}


class Shape(models.Model):
    """All of a step's facts but its size and count. Most steps share theirs, so it is stored once."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="shapes", db_index=False)
    digest = models.CharField(max_length=64, unique=True)
    label = models.CharField(max_length=255)
    outcome = models.CharField(max_length=8)
    reason = models.CharField(max_length=255, blank=True)
    stop_reason = models.CharField(max_length=20, blank=True)
    error_type = models.CharField(max_length=255, blank=True)
    error_category = models.CharField(max_length=20, blank=True)
    paths = models.JSONField(default=dict)
    declared = models.JSONField(default=list)
    partial = models.BooleanField(default=False)
    echo = models.BooleanField(default=False)
    marks = models.TextField(null=True)  # noqa: DJ001 (null is "not read"); each of `Facts.marks` between line breaks
    # With a layout, the shape has no path and no mark, and each of its steps has its own as `variants`.
    layout = models.ForeignKey(Layout, models.CASCADE, null=True, related_name="+", db_index=False)

    class Meta:
        indexes = [models.Index(fields=["agent", "label"], name="shape_step")]

    def facts(self, size: int | None = None, count: int | None = None, variants: str | None = None) -> Facts:
        paths, marks = self.paths, tuple((self.marks or "").split("\n")[1:-1])
        if variants and self.layout:
            paths, marks = decode(self.layout.slots, variants)
        return Facts(
            self.label,
            self.outcome,
            self.reason,
            paths=paths,
            partial=self.partial,
            declared=tuple(self.declared),
            size=size,
            count=count,
            stop_reason=self.stop_reason,
            error_type=self.error_type,
            error_category=self.error_category,
            echo=self.echo,
            marks=None if self.marks is None else marks,
        )


class ShapePath(models.Model):
    """`Shape.paths` as rows, for selecting. Each path of a layout has one too, with no state, so that it is known."""

    shape = models.ForeignKey(Shape, models.CASCADE, related_name="path_rows", db_index=False)
    path = models.CharField(max_length=255)
    state = models.CharField(max_length=6)

    class Meta:
        indexes = [models.Index(fields=["shape", "path", "state"], name="shape_path")]


class Step(models.Model):
    item = models.ForeignKey(Item, models.CASCADE, related_name="steps", db_index=False)
    position = models.PositiveSmallIntegerField()
    # Shapes are never deleted alone, and the constraint would cost a lookup for every step ingested.
    shape = models.ForeignKey(Shape, models.DO_NOTHING, related_name="steps", db_index=False, db_constraint=False)
    size = models.PositiveIntegerField(null=True)
    count = models.PositiveIntegerField(null=True)
    variants = models.TextField(null=True)  # noqa: DJ001 (a null column is added without rewriting the table)

    billable = models.BooleanField(default=False)  # a model call that was really made
    model = models.CharField(max_length=255, blank=True)
    seller = models.CharField(max_length=40, blank=True, default="")  # see `prices.seller_of`
    input_tokens = models.PositiveIntegerField(null=True)
    cached_tokens = models.PositiveIntegerField(null=True)
    cache_write_tokens = models.PositiveIntegerField(null=True)
    cache_write_1h_tokens = models.PositiveIntegerField(null=True)
    output_tokens = models.PositiveIntegerField(null=True)
    reasoning_tokens = models.PositiveIntegerField(null=True)
    cost = models.BigIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["item", "shape", "size", "count"], name="step_facts")]
