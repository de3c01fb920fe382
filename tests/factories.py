import uuid

import factory
from django.contrib.auth.models import User

from papayya.ledger.models import Agent, AgentVersion, Bundle, Item, Project
from papayya.ledger.recording.ingest import ingest


class ProjectFactory(factory.django.DjangoModelFactory):
    name = factory.Sequence("project-{}".format)

    class Meta:
        model = Project


class AgentFactory(factory.django.DjangoModelFactory):
    project = factory.SubFactory(ProjectFactory)
    name = "summarizer"

    class Meta:
        model = Agent
        django_get_or_create = ("project", "name")


class VersionFactory(factory.django.DjangoModelFactory):
    """A deployed version, which becomes its agent's current one. It has no code: tests finish its items."""

    agent = factory.SubFactory(AgentFactory)
    name = factory.Sequence("version-{}".format)
    home = AgentVersion.Home.SERVER
    bundle = factory.LazyAttribute(
        lambda version: Bundle.objects.create(project=version.agent.project, digest=uuid.uuid4().hex, archive=b"")
    )

    class Meta:
        model = AgentVersion
        skip_postgeneration_save = True

    @factory.post_generation
    def current(version, create, extracted, **kwargs):
        Agent.objects.filter(pk=version.agent_id).update(current_version=version)


class StaffFactory(factory.django.DjangoModelFactory):
    username = factory.Sequence("staff-{}".format)
    is_staff = True

    class Meta:
        model = User


class RecordFactory(factory.DictFactory):
    """A record as a sender writes it. `output=""` makes it degraded, and `error="…"` failed."""

    id = factory.LazyFunction(lambda: str(uuid.uuid4()))
    agent = "summarizer"
    item_id = factory.Sequence("doc-{}".format)
    partition_key = "acme"
    input = factory.LazyAttribute(lambda record: {"doc": record.item_id})
    output = factory.LazyFunction(lambda: {"summary": "A fine day."})


def store(project, records):
    """Ingest `records`, and return their items in order."""
    for start in range(0, len(records), 1000):
        assert ingest(project, records[start : start + 1000]).rejected == []
    items = {str(item.uuid): item for item in Item.objects.filter(project=project)}
    return [items[record["id"]] for record in records]


def make_items(project, count, **fields):
    return store(project, RecordFactory.build_batch(count, **fields))


def make_item(project, **fields):
    return make_items(project, 1, **fields)[0]
