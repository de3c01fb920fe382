from decimal import Decimal
from html.parser import HTMLParser
from urllib.parse import urlencode

from django.test import Client

from papayya.ledger.costs.rates import set_rate
from papayya.ledger.keys import create_key
from papayya.ledger.models import Deployment
from papayya.site.admin.display import url_of
from recovery.checks import findings as checks
from recovery.drift.scanning import scan
from replay.audits import store as keeping
from replay.audits.models import SealedRun
from replay.audits.tasks import audit_sealed_runs
from replay.cases import actions as cases
from replay.repairs import decisions
from signals.recording import record_signal
from tests.factories import RecordFactory, StaffFactory, store
from tests.replay.releases.support import deploy, execute, preview_of, start
from tests.replay.repairs.support import incident_of, replayed


def signed_in(role, *projects):
    """A client for a new member of `projects` who has `role` in each."""
    user = StaffFactory()
    user.projects.add(*projects, through_defaults={"role": role})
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
        "cases": "/admin/cases/case/",
        "open a case": f"/admin/cases/case/open/?drift_episode={episode}",
        "episodes": "/admin/drift/episode/",
        "episode": url_of(episode),
        "baselines": "/admin/drift/baseline/",
        "model changes": "/admin/drift/notice/",
        "silences": "/admin/drift/silence/",
        "heartbeats": "/admin/drift/heartbeat/",
        "heartbeat": url_of(item.agent.heartbeats.first()),
        "agents": "/admin/ledger/agent/",
        "tenants": "/admin/ledger/agent/tenants/",
        "agent": url_of(item.agent),
        "signals": "/admin/signals/signal/",
        "checks": "/admin/ledger/check/",
        "check": url_of(project.checks.first()),
        "search by content": f"{feed}?{urlencode({'where': 'input:/./ OR output:~e'})}",
        "cohort by content": f"{cohort}?{urlencode({'where': 'output:~e -is:fenced'})}",
        "project": "/admin/ledger/project/",
        "keys": "/admin/ledger/apikey/",
        "rate card": "/admin/ledger/rate/",
        "alerts": "/admin/alerts/channel/",
        "retention": "/admin/operations/retention/?payload_days=1&item_days=2",
        "audit log": "/admin/ledger/auditentry/",
        "OpenTelemetry": "/admin/intake/traceintake/",
        "refused requests": "/admin/intake/refused/",
        "incidents": "/admin/repairs/incident/",
        "open an incident": f"/admin/repairs/incident/open/?drift_episode={episode}",
        "integrations": "/admin/repairs/integration/",
        "sealed runs": "/admin/audits/sealedrun/",
        "upload a sealed run": "/admin/audits/sealedrun/upload/",
    } | _of_evidence(project)


def people_pages(user):
    """Only a superuser opens these."""
    return {"people": "/admin/auth/user/", "person": f"/admin/auth/user/{user.pk}/change/"}


def _of_evidence(project):
    """A benchmark's project has no case, no repair and no sealed run."""
    pages = {}
    if case := project.cases.last():
        pages |= {"case": url_of(case), "cohort of a case": f"/admin/recovery/preview/cohort/?case={case}"}
    if found := project.incidents.last():
        pages |= {"incident": url_of(found), "repair": f"{url_of(found)}?tab=repair"}
        pages |= {"integration": url_of(found.integration), "declare": url_of(found.integration, "declare")}
    if run := SealedRun.objects.filter(project=project).last():
        pages["sealed run"] = url_of(run)
    return pages


def evidence(project, items, *, text="", count=1):
    """`count` incidents with a replayed repair, of which all but the last are approved, and as many sealed runs."""
    for n in range(count):
        failing, healthy = [{"userName": "a"}] * count, [{"user_name": "a"}]
        proposal = replayed(incident_of(project, failing, healthy, name=f"ats{n}{text}"))
        if n < count - 1:
            decisions.decide(proposal, approve=True, actor="tests")
        keeping.seal(items[-1 - n], actor="tests")
    audit_sealed_runs()


def incident(project, *, text="", bad=40):
    """A step that went hollow after 210 good items, with its episode, a flag, a release and a preview.

    `text` ends every name, key and value that a user chooses.
    """
    names = {"agent": f"summarizer{text}", "partition_key": f"acme{text}"}
    key, call = f"summary{text}", {"model": f"house{text}", "input_tokens": 1_000, "output_tokens": 10}

    def result(summary):
        output = {key: summary, "language": f"en{text}"}
        step = {"label": f"summarize{text}", "output": output, "contract": {"expect_fields": [key]}, "llm": call}
        return {"steps": [step | {"input": text, "duration_ms": 5}], "output": output}

    def record(n, summary, version):
        own = {"item_id": f"doc-{n}{text}", "agent_version": f"{version}{text}", "input": {key: text}}
        return RecordFactory(**names, **own, **result(summary))

    records = [record(n, f"A fine day{text}", "v1") for n in range(210)]
    items = store(project, records + [record(210 + n, "", "v2") for n in range(bad)])
    scan(project)
    moments = dict.fromkeys(("since", "opened_at", "closed_at"), items[0].created_at)
    items[0].agent.heartbeats.first().silences.create(kind="stopped", **moments)
    for item in items[: bad // 10] + items[-1:]:
        sent = {"item": item, "reason": f"Wrong{text}", "verdict": "corrected", "corrected_output": {key: text}}
        record_signal(project, sent, actor=f"key:app{text}")
    Deployment.objects.create(version=deploy(project, f"v3{text}", names["agent"]))
    start(project, preview_of(project, ids=[item.item_id for item in items[210 : 210 + bad // 2]]))
    execute(result(f"Fixed{text}"))
    preview_of(project, agent=names["agent"])
    selection = {"drift_episode": str(project.episodes.first())}
    case = cases.open_case(project, selection, title=f"Hollow{text}", owner=f"on-call{text}", actor="tests")
    cases.note(case, f"Looking{text}", actor="tests")
    check = checks.register(project, f"adds_up{text}", "v1", f"Is it right{text}", watch=False, actor="tests")
    checks.store(project, check.current, {item.pk: {"result": "found", "reason": f"No{text}"} for item in items[-2:]})
    create_key(project, f"app{text}", ["record"], actor="tests")
    set_rate(project, f"other{text}", actor="tests", input=Decimal(1), output=Decimal(2))
    return items


class Page(HTMLParser):
    """What a person would see of a response: its text, links and form fields."""

    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200, response
        self.words, self.links, self.hidden, self.tags, self._link = [], [], {}, [], None
        self.feed(response.text)
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        if tag == "a" and "href" in attributes:
            self._link = [attributes["href"], ""]
            self.links.append(self._link)
        if tag == "input" and attributes.get("type") == "hidden":
            self.hidden[attributes["name"]] = attributes.get("value", "")

    def handle_endtag(self, tag):
        self._link = None if tag == "a" else self._link

    def handle_data(self, data):
        self.words.append(data)
        if self._link:
            self._link[1] += f" {data}"

    def link(self, text):
        return next(href for href, own in self.links if text in " ".join(own.split()))

    def __contains__(self, text):
        return text in self.text

    def __repr__(self):
        return self.text


def see(client, url, **query):
    return Page(client.get(url, query or None, follow=True))


def press(client, url, **fields):
    return Page(client.post(url, fields, follow=True))
