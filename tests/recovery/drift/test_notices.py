from papayya.alerts.models import Alert
from recovery.drift.models import Episode, Notice
from recovery.drift.scans.notices import MOST_FOR_A_VERSION
from tests.recovery.drift.support import GOOD, feed


def answer(project, model, count=15, version="v1", **step):
    steps = [{"label": label, "llm": {"model": model}, **(step or {"output": GOOD})} for label in ("ask", "check")]
    return feed(project, [GOOD] * count, steps=steps, agent_version=version)


def test_another_model_with_no_deploy_is_one_notice_with_the_selection_of_what_it_served(project, api):
    answer(project, "gpt-old")
    served = answer(project, "gpt new")

    [notice] = api.get("/api/v1/drift/notices/").json()["results"]
    assert (notice["before"], notice["after"], notice["first_item"]) == ("gpt-old", "gpt new", served[0])
    assert notice["command"] == "papayya pull --agent summarizer --model 'gpt new' --outcome any"
    assert {item["id"] for item in api.get("/api/v1/items/", notice["selection"]).json()["results"]} == set(served)
    assert dict(Alert.objects.get(kind="drift.model_changed").facts)["pull"] == notice["command"]
    assert not Episode.objects.exists()


def test_a_model_that_comes_with_a_deploy_is_no_news(project):
    answer(project, "old")
    answer(project, "new", version="v2")

    assert not Notice.objects.exists()


def test_models_that_take_turns_are_no_news(project):
    for model in ["large", "small"] * 4:
        answer(project, model, count=4)

    assert not Notice.objects.exists()


def test_a_failed_call_that_names_the_alias_it_asked_for_is_no_news(project):
    answer(project, "gpt-2026-01-01")
    answer(project, "gpt", count=1, error={"type": "Timeout"})

    assert not Notice.objects.exists()


def test_a_new_name_for_every_answer_does_not_flood_the_channels(project):
    answer(project, "old")
    for number in range(MOST_FOR_A_VERSION + 3):
        answer(project, f"replica-{number}", count=1)

    assert Alert.objects.count() == MOST_FOR_A_VERSION
