from papayya.intake.otlp.rules import change_rules
from tests.support import MARKER


def cases(project):
    change_rules(project, {"tenant": [MARKER]}, actor="tests")
    return {
        ("otlp-show", "get"): ({}, None),
        ("otlp-show", "patch"): ({}, {"agent": ["app.name"]}),
        ("intake-visibility", "get"): ({}, {"agent": "summarizer"}),
        ("intake-refusals", "get"): ({}, None),
        ("otlp-import-load", "post"): ({}, {}),
    }
