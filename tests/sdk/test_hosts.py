"""Agents and steps among other people's decorators, task queues and web responses."""

import functools

import pytest
from celery import Celery
from django.http import StreamingHttpResponse

import papayya
from papayya.core.grading import grade
from tests.sdk.support import execute, labels


@pytest.mark.parametrize("ours", [papayya.step, papayya.llm, papayya.agent, papayya.agent(name="named")])
@pytest.mark.parametrize("outermost", [True, False])
def test_a_decorated_method_works_as_it_did(ours, outermost, sent):
    def both(theirs):
        return lambda fn: ours(theirs(fn)) if outermost else theirs(ours(fn))

    class Desk:
        @both(staticmethod)
        def static(n):
            return n

        @both(classmethod)
        def of_class(cls, n):
            return [cls.__name__, n]

        @both(functools.cache)
        def cached(self, n):
            return [type(self).__name__, n]

    class Front(Desk):
        pass

    def agent():
        return [Desk.static(1), Desk().static(2), Front.of_class(3), Front().of_class(4), Front().cached(5)]

    assert papayya.agent(agent)() == [1, 2, ["Front", 3], ["Front", 4], ["Front", 5]]
    assert len(labels(*sent())) == 6


@pytest.mark.parametrize("ours", [papayya.step, papayya.agent])
@pytest.mark.parametrize("theirs", [property, functools.cached_property, functools.singledispatchmethod])
def test_a_descriptor_works_above_ours_and_is_refused_below(ours, theirs):
    class Desk:
        total = theirs(ours(lambda self, n=7: n))

    assert (Desk().total(7) if theirs is functools.singledispatchmethod else Desk().total) == 7
    with pytest.raises(TypeError, match=f"Put @{theirs.__name__} above"):
        ours(theirs(lambda self: 7))


def test_a_task_that_asks_to_be_retried_leaves_nothing_to_recover_until_it_gives_up(sent):
    answers = ["", "It left.", "", ""]

    @papayya.agent
    def support(run, task):
        return run.llm_step("ask", answers.pop)(0) or task.retry(countdown=0, max_retries=1)

    with Celery(broker="memory://", set_as_current=False, fixups=[]) as app:

        @app.task(bind=True, shared=False)
        def task(self):
            return support(self)

        assert (task.apply().state, task.apply().state) == ("SUCCESS", "FAILURE")
    assert [grade(record).outcome for record in sent()] == ["ok", "ok", "ok", "failed"]


def test_an_item_lasts_until_djangos_streaming_response_ends(sent):
    @papayya.agent
    def view(run, text):
        return StreamingHttpResponse(run.step("word", str)(word) for word in text.split(" "))

    assert b"".join(view("It left")) == b"Itleft"
    assert labels(*sent()) == ["word", "word", "output"]
    assert grade(execute(view, "It ")).reason == "empty_string"
