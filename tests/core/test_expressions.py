import pytest

from papayya.core import limits
from papayya.core.errors import Refused
from papayya.core.expressions.excerpts import excerpt
from papayya.core.expressions.syntax import parse
from papayya.core.expressions.terms import Subject
from papayya.core.expressions.tree import holds, sentence, symptom_in
from papayya.core.validation import clean_record
from tests.factories import RecordFactory

OUTPUT = {
    "summary": "Sorry, as an AI I cannot. Die STRASSE in İstanbul, ΟΔΟΣ, cafe\u0301",
    "vendor": "N/A",
    "total": 0,
    "code": "0",
    "paid": False,
    "note": None,
    "refund": -12.5,
    "big": 2**70 + 1,
    "lines": [{"amount": 3}, {"amount": 0}],
    "topics": ["late", "angry"],
    "my key": {"a.b": 'say "hi"'},
    "by_id": {"12345": "x"},
    "price": {"$papayya": "decimal", "value": "-0.10"},
}
STEPS = [{"label": "parse", "output": '{"total": 7}'}, {"label": "my label", "output": "Error: no such order"}]


def item(**changes):
    fields = {"input": {"text": "A refund, please", "lang": "de"}, "steps": STEPS, "output": OUTPUT}
    return Subject(clean_record(RecordFactory(**fields | {"tags": {"env": "prod", "git.sha": "7"}} | changes)))


TRUE = r"""
output:~"as an ai"
output:~straße
output:~istanbul
output:~οδος
output:~café
output:^sorry
output.vendor:"N/A"
output.vendor:N/A
output.total:0
output.total:0.0
output.code:"0"
output.paid:false
output.note:null
output.refund:<0
output.refund:<=-12.5
output.refund:>-12.51
output.total:>=0
output.big:>1180591620717411303424
output.price:<0
output.summary:/^Sorry/
output.summary:/^sorry/i
output:/N\/A/
output.lines[].amount:0
output.lines[].amount:>2
output.topics[]:late
output.topics:angry
output."my key"."a.b":"say \"hi\""
output."my key":~HI
output.by_id.12345:x
output.by_id.*:x
input:~"refund"
input.lang:de
step.parse.total:7
step."my label":~"Error"
step."my label":is:error_text
tag.env:prod
tag.git.sha:7
tag.env:~PRO
is:declines
is:placeholder:vendor
type:text:code
field_blank:note
field_missing:"never seen"
step_absent:lookup
step_runs_over:0:parse
output.total:0 tag.env:prod
output.total:1 OR tag.env:prod
output.total:0 AND NOT tag.env:dev
-(output.total:1 or tag.env:dev)
(output.total:1 OR output.total:0) -is:fenced
""".strip().split("\n")
FALSE = r"""
output:~summary
output:~"n/a0"
output:~"%"
output:^as
output.vendor:"n/a"
output.vendor:~sorry
output.total:"0"
output.code:0
output.total:false
output.paid:0
output.code:<1
output.total:<0
output.refund:<-12.5
output.big:1180591620717411303424
output.summary:/^sorry/
output.lines[].amount:<0
output.by_id.54321:x
input.lang:d
step.parse.total:0
tag.env:pro
is:placeholder:summary
truncated
step.parse:is:truncated
step_absent:parse
step_runs_over:1:parse
output.total:0 tag.env:dev
output.total:1 OR output.total:0 tag.env:dev
--is:fenced
""".strip().split("\n")


@pytest.mark.parametrize(("text", "expected"), [(t, True) for t in TRUE] + [(t, False) for t in FALSE])
def test_each_term_and_its_negation_and_its_own_spelling(text, expected):
    expression = parse(text)

    assert holds(expression, item()) is expected
    assert holds(parse(f"-({text})"), item()) is not expected
    assert parse(str(expression)) == expression
    assert sentence(expression)


@pytest.mark.parametrize(
    ("text", "said", "column"),
    [
        ('outptu:~"x"', 'Did you mean "output"', 1),
        ("tag.env:prod is:decline", 'Did you mean "declines"', 14),
        ("feild_blank:x", 'Did you mean "field_blank"', 1),
        ("sorry", 'write output:~"sorry"', 1),
        ('"as an ai"', 'write output:~"as an ai"', 1),
        ("summary:x", "write output.summary:x", 1),
        ("output.total<0", "Write it as output.total:<0", 1),
        ("output.lines[0].a:1", "Write [] for", 1),
        ('output:~"abc', "never closed", 9),
        ("(is:fenced", "still open", 11),
        ("is:fenced)", "closes nothing", 10),
        ("is:fenced OR", "missing", 13),
        ("OR is:fenced", "A term belongs here", 1),
        ("output.total:<many", "compares with a number", 1),
        ("output:~'as an ai'", "straight double quotes", 1),
        ("output:~\u201csorry\u201d", "straight double quotes", 1),
        ("output.total:!=0", "put - before it", 1),
        ("output.total:=0", "already means equal", 1),
        ("tag.env:pro*", "no wildcard", 1),
        ("output: x", "Nothing follows the colon", 1),
        (r"output:/(a)\1/", "no lookaround or backreferences", 1),
        ("step:x", "Name the step", 1),
        ("step.a:step_absent:b", "whole item", 1),
        ("output:~a\x00", r"\u0000", 10),
    ],
)
def test_a_mistake_is_shown_at_its_place(text, said, column):
    with pytest.raises(Refused) as refusal:
        parse(text)

    assert said in refusal.value.message
    assert refusal.value.details["column"] == column
    assert refusal.value.message.split("\n")[2].index("^") == column + 1


@pytest.mark.parametrize(
    "text",
    [
        "output:~" + "a" * limits.EXPRESSION_CHARS,
        "is:fenced " * 51,
        "-" * 900 + "is:fenced",
        "(is:fenced " * 30 + ")" * 30,
    ],
)
def test_length_terms_and_nesting_have_limits(text):
    with pytest.raises(Refused, match=r"at most|Shorten"):
        parse(text)


def test_a_pattern_that_would_backtrack_and_half_a_surrogate_pair_are_searched():
    assert holds(parse("output:/(a+)+$/"), item(output="\ud800" + "a" * 200_000 + "!")) is False


@pytest.mark.parametrize(
    ("last", "text", "expected"),
    [
        ({"output": "call [redacted] now", "output_loss": "redacted"}, "output:~redacted", None),
        ({"output": "call [redacted] now", "output_loss": "redacted"}, "output:/redacted/", None),
        ({"output": "call [redacted] now", "output_loss": "redacted"}, "output:~call", True),
        ({"output": "call [redacted] now"}, "output:~redacted", True),
        ({"output": {"$papayya": "cut", "value": '"abc'}, "output_loss": "cut"}, "output:~abc", None),
        ({}, "output:~abc", None),
        ({}, "is:declines", None),
        ({}, "output:~abc OR tag.env:prod", True),
        ({"output": [0.5] * 100}, "output:>0", None),
        ({"error": {"type": "OSError", "message": "abc"}}, "output:~abc", False),
    ],
)
def test_what_could_not_be_read_is_neither_selected_nor_selected_by_a_negation(last, text, expected):
    record = RecordFactory(steps=[{"label": "output", **last}], tags={"env": "prod"})
    record.pop("output", None)
    subject = Subject(clean_record(record))

    assert holds(parse(text), subject) is expected
    assert holds(parse(f"-({text})"), subject) is (None if expected is None else not expected)


@pytest.mark.parametrize(
    ("text", "symptom"),
    [
        ("tag.env:prod input.lang:de", None),
        ("tag.env:prod output:~sorry", 'output:~"sorry"'),
        ("tag.env:dev output:~sorry", None),
        ("tag.env:prod OR output:~sorry", 'output:~"sorry"'),
        ("(tag.env:dev is:fenced) OR (tag.env:prod is:declines)", "is:declines"),
        ("-(tag.env:dev OR output.total:>0)", "-output.total:>0"),
    ],
)
def test_inputs_and_tags_are_settled_on_the_original_and_the_rest_is_the_symptom(text, symptom):
    assert symptom_in(parse(text), item()) == (symptom and parse(symptom))


def test_an_excerpt_has_the_match_as_it_was_written():
    before, match, after = excerpt(parse("output:~straße"), item().record)

    assert (before, match, after[:12]) == ("summary: Sorry, as an AI I cannot. Die ", "STRASSE", " in İstanbul")
    assert excerpt(parse("step.parse.total:>1"), item().record) == ("parse total: ", "7", "")
    assert excerpt(parse("-output:~absent"), item().record) is None
