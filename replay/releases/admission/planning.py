"""What releasing a preview would do: which items run, on which versions, at what cost, and which are skipped."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from django.db.models import Case, Count, Exists, OuterRef, Q, QuerySet, Value, When

from papayya.core.doubts.retries import retry_notes
from papayya.core.errors import Refused
from papayya.core.messages import Message, term
from papayya.core.terms import AT_ANY_OUTCOME
from papayya.core.text import counted
from papayya.ledger import quota
from papayya.ledger.models import Agent, AgentVersion, Item, Project
from papayya.ledger.totals import total_cost
from papayya.runner import workers
from recovery.cohorts.selection import is_unbounded
from recovery.models import Preview
from recovery.standing import outstanding, recovered, untriaged
from recovery.triage.actions import BY_NAME
from replay.releases import again
from replay.releases.admission.effects import effect_steps
from replay.releases.admission.options import Options
from replay.releases.models import Member, Release
from replay.releases.superseding import superseded

SKIPS = {
    "running": "still running; a later release takes them",
    "redrive": "re-drives themselves, and a re-drive is never re-driven",
    "already_released": "taken by another release",
    "triaged": "triaged since the preview was saved",
    "recovered": Message(
        "put right by an earlier release; to run one again, list it in ",
        term("ids"),
        " with ",
        term("include_triaged", True),
    ),
    "superseded": Message(
        "a later item with the same agent, tenant and item_id is ok; ", term("include_superseded", True), " takes them"
    ),
    "agent_gone": "their agent is archived; deploy it again",
    "no_version": Message(
        "no deployed version to run on; deploy the agent or start `papayya worker`, and use ", term("latest", True)
    ),
    "no_input": "no usable input: it was not recorded, or is cut, lossy, redacted or purged",
}


@dataclass
class Plan:
    preview: Preview
    options: Options
    current: dict[int, AgentVersion]  # by agent: resolved once, so that a deploy cannot split a release

    @classmethod
    def of(cls, preview: Preview, options: Options) -> Plan:
        _check(preview, options)
        agents = Agent.objects.filter(project=preview.project).select_related("current_version")
        plan = cls(preview, options, {a.pk: a.current_version for a in agents if a.current_version})
        for agent in agents:
            shown = (options.versions or {}).get(agent.name)
            if options.latest and shown and shown != str(agent.current_version):
                raise Refused(
                    f'"{agent}" was deployed again: it is now at {agent.current_version}, not {shown}. '
                    "Nothing was released. Look at the release again.",
                    code="version_changed",
                    status=409,
                )
        return plan

    def releasable(self) -> QuerySet[Item]:
        return self._classified().filter(skip="")

    def skipped(self, release: Release | None = None) -> dict[str, int]:
        """By cause. With `release`, which has just enlisted its items, of all those that it did not take."""
        if release and release.released == self.preview.total:
            return dict.fromkeys(SKIPS, 0)
        found = dict(self._classified().order_by().values_list("skip").annotate(Count("pk")))
        if release:
            # By subtraction: PostgreSQL expects one row of a new release, and would plan a join in quadratic time.
            found["already_released"] = found.get("already_released", 0) - release.released
            # What looks releasable and was not taken has finished only just now.
            found["running"] = found.get("running", 0) + found.get("", 0)
        return {cause: found.get(cause, 0) for cause in SKIPS}

    def versions(self, items: QuerySet[Item]) -> list[dict[str, Any]]:
        found: dict[tuple[str, str], dict[str, Any]] = {}
        groups = items.order_by().values_list("agent", "agent__name", "version__name").annotate(Count("pk"))
        for agent, name, original, number in groups:
            current = self.current[agent].name if agent in self.current else None
            version = str(current if self.options.latest else original)
            entry = found.setdefault((name, version), {"agent": name, "version": version, "current": current})
            entry["items"] = entry.get("items", 0) + number
            if version == original:
                entry["retried"] = number
        return [found[key] for key in sorted(found)]

    def notes(self, versions: list[dict[str, Any]], skipped: dict[str, int]) -> list[str]:
        notes = [f"Skipped {counted(n, 'item')}: {SKIPS[cause]}." for cause, n in skipped.items() if n]
        if skipped["redrive"]:
            notes += again.hints(self.preview)
        notes += [
            f'Warning: {counted(v["items"], "item")} of "{v["agent"]}" will run on {v["version"]}, though '
            f"{v['current']} is the current version. Pass --latest to use it."
            for v in versions
            if v["current"] and v["current"] != v["version"]
        ]
        return notes + retry_notes(versions)

    def describe(self) -> dict[str, Any]:
        """The estimate is what the same items cost the first time."""
        items, skipped = self.releasable(), self.skipped()
        versions = self.versions(items)
        cost, unpriced = total_cost(items)
        no_worker = workers.unattended(self.preview.project, [(v["agent"], v["version"]) for v in versions])
        return {
            "preview": self.preview,
            "existing": Release.objects.filter(preview=self.preview).first(),
            "releasable": sum(entry["items"] for entry in versions),
            "skipped": skipped,
            "effect_steps": effect_steps(self.preview.project, items) if versions else [],
            "versions": versions,
            "quota_remaining": quota.remaining(self.preview.project),
            "estimated_cost": cost,
            "unpriced": unpriced,
            "no_worker": no_worker,
            "retries": retry_notes(versions),
            "notes": self.notes(versions, skipped) + [f"Warning: {sentence}" for sentence in no_worker],
        }

    def _classified(self) -> Any:
        project, terms = self.preview.project, self.preview.terms
        case = terms.get("case")
        # A source that was released before the preview was saved is in it on purpose: by --include-triaged or --again.
        since = Q(release__created_at__gte=self.preview.created_at) & ~Q(verdict=Member.Verdict.CANCELLED)
        taken = Member.objects.filter(Q(verdict=Member.Verdict.PENDING) | since, source=OuterRef("pk"))
        causes = {
            "already_released": Q(Exists(taken)),
            "running": ~Q(state=Item.State.FINISHED),
            "redrive": Q(origin=Item.Origin.RELEASE),
            "recovered": recovered(project, case=case),
            "triaged": ~(outstanding(project, case=case) if case else untriaged(project)),
            **obstacles(project),
        }
        if self.options.latest:
            causes["no_version"] = ~Q(agent__in=list(self.current))
        else:
            deployed = AgentVersion.objects.filter(agent__project=project).exclude(home="")
            causes["no_version"] = ~Q(version__in=deployed, version__isnull=False)
        if terms.get("include_triaged"):
            del causes["triaged"]
        if "ids" in terms or terms.get("picked") == BY_NAME:
            del causes["recovered"]
        if self.options.include_superseded:
            del causes["superseded"]
        skip = Case(*(When(test, then=Value(cause)) for cause, test in causes.items()), default=Value(""))
        return self.preview.items.annotate(skip=skip)


def obstacles(project: Project) -> dict[str, Q]:
    """By cause, the tests for an item that cannot be re-driven on its agent's current version."""
    return {
        "superseded": superseded(),
        "agent_gone": Q(agent__archived_at__isnull=False),
        "no_version": Q(agent__in=project.agents.filter(current_version=None)),
        "no_input": ~Q(input_problem=""),
    }


def _check(preview: Preview, options: Options) -> None:
    terms = preview.terms
    if terms.keys() & AT_ANY_OUTCOME.keys() and not terms.keys() & {"outcome", "probe", "drift_episode", "preview"}:
        most = (
            "Most flagged items ended ok" if terms.get("flagged") else "An expression also selects items that ended ok"
        )
        every = Message(f"{most}. To re-drive them all, use ", term("outcome", "any"))
        message = Message(every, ". To re-drive only the degraded and failed, use ", term("outcome", "not_ok"), ".")
        raise Refused(message, code="outcome_needed")
    if is_unbounded(terms) and not options.all:
        wide = "This would re-drive everything that is not ok, of every agent. Add a term such as "
        raise Refused(Message(wide, term("agent"), ", or confirm with ", term("all", True), "."), code="unbounded")
