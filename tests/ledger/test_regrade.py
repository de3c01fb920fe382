from django.core.management import call_command

from papayya.ledger.models import Item, Step
from papayya.ledger.recording.regrading import regrade
from tests.factories import make_items


def derived():
    items = Item.objects.order_by("pk").values_list("outcome", "reason", "sequence", "grader")
    return list(items), list(Step.objects.order_by("item", "position").values_list("item", "shape", "size"))


def test_regrade_rebuilds_outcomes_and_facts_and_resumes(project, capsys):
    step = {"label": "write", "output": {"summary": ""}, "contract": {"expect_fields": ["summary"]}}
    make_items(project, 3, steps=[step])
    make_items(project, 2, steps=[{"label": "write", "output": "x", "checks": [{"reason": "rude"}]}])
    expected = derived()
    Item.objects.update(outcome="ok", reason="", grader=0)
    Step.objects.all().delete()

    last, _, _ = next(regrade(project, batch=2))
    call_command("regrade", resume=f"{project.pk}:{last}", batch=2)

    assert derived() == expected
    assert "Regraded 3 items; 3 changed" in capsys.readouterr().out
