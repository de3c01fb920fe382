from urllib.parse import urlencode

from django.contrib.auth.models import Group
from django.test import Client

from papayya.site.display import url_of
from tests.factories import StaffFactory


def signed_in(role, *projects):
    """A client for a new member of `projects` who is in the group `role`."""
    user = StaffFactory()
    user.groups.add(Group.objects.get(name=role))
    user.projects.add(*projects)
    client = Client()
    client.force_login(user)
    client.user = user
    return client


def every_page(project):
    """The address of each page, for a project that has items, an episode, a release and a later preview."""
    item = project.items.exclude(outcome="ok").exclude(origin="release").last()
    episode, release = project.episodes.first(), project.releases.first()
    member = release.members.first()
    feed, cohort = "/admin/ledger/item/", "/admin/recovery/preview/cohort/"
    return {
        "overview": "/admin/",
        "feed": feed,
        "feed by reason": f"{feed}?group=reason",
        "feed, flagged": f"{feed}?flagged=true",
        "feed, one tenant": f"{feed}?{urlencode({'tenant': item.tenant, 'since': '7d'})}",
        "all items": f"{feed}?triage=any",
        "all items by reason": f"{feed}?triage=any&group=reason",
        "search": f"{feed}?{urlencode({'q': item.item_id})}",
        "item": url_of(item),
        "source": url_of(member.source),
        "re-drive": url_of(member.redrive),
        "recovery": "/admin/recovery/preview/",
        "cohort": f"{cohort}?{urlencode({'agent': item.agent.name})}",
        "cohort of everything": f"{cohort}?outcome=any",
        "cohort of an episode": f"{cohort}?drift_episode={episode}",
        "confirmation": url_of(project.previews.filter(release=None).last()),
        "released preview": url_of(release.preview),
        "releases": "/admin/releases/release/",
        "release": url_of(release),
        "diff": f"{url_of(release, 'diff')}?item={member.source.uuid}",
        "episodes": "/admin/drift/episode/",
        "episode": url_of(episode),
        "baselines": "/admin/drift/baseline/",
        "model changes": "/admin/drift/notice/",
        "agents": "/admin/ledger/agent/",
        "tenants": "/admin/ledger/agent/tenants/",
        "agent": url_of(item.agent),
        "signals": "/admin/signals/signal/",
        "project": "/admin/ledger/project/",
        "keys": "/admin/ledger/apikey/",
        "rate card": "/admin/ledger/rate/",
        "alerts": "/admin/alerts/channel/",
        "audit log": "/admin/ledger/auditentry/",
    }
