from papayya.ledger.models import lookups  # noqa: F401  (it registers `among`)
from papayya.ledger.models.agents import Agent, AgentVersion, Bundle, Deployment
from papayya.ledger.models.checks import Check, CheckVersion, Finding
from papayya.ledger.models.counts import Block, Histogram, Tally
from papayya.ledger.models.items import AppendedStep, Item, ItemRecord, Layout, Run, Shape, ShapePath, Step
from papayya.ledger.models.memberships import Membership
from papayya.ledger.models.projects import ApiKey, AuditEntry, Project, Sequence, Usage
from papayya.ledger.models.rates import Rate, Repricing
from papayya.ledger.models.search import Backfill, Scan, ScanResult, SearchDocument, SearchLines
from papayya.ledger.models.tags import ItemTag, Tag

__all__ = [
    "Agent",
    "AgentVersion",
    "ApiKey",
    "AppendedStep",
    "AuditEntry",
    "Backfill",
    "Block",
    "Bundle",
    "Check",
    "CheckVersion",
    "Deployment",
    "Finding",
    "Histogram",
    "Item",
    "ItemRecord",
    "ItemTag",
    "Layout",
    "Membership",
    "Project",
    "Rate",
    "Repricing",
    "Run",
    "Scan",
    "ScanResult",
    "SearchDocument",
    "SearchLines",
    "Sequence",
    "Shape",
    "ShapePath",
    "Step",
    "Tag",
    "Tally",
    "Usage",
]
