import pytest

from papayya.core.grading import grade
from papayya.core.traits import TRAITS, traits_of
from papayya.core.traits.inputs import Input
from papayya.core.validation import clean_record
from tests.factories import RecordFactory

QUESTION = "Please summarize the attached complaint about a late parcel."
HAVE = {
    "declines": [
        "I'm sorry, but I can't help with that.",
        "I’m unable to summarize this document.",
        "As an AI language model, I have no opinions.",
        "Unfortunately, this request cannot be fulfilled.",
        "Sorry, I could not produce a summary.",
        "I apologize, but I don't have access to that file.",
        "Thanks for asking. However, I must decline.",
        "Lo siento, pero no puedo ayudar con eso.",
        "Désolé, je ne peux pas répondre à cette question.",
        "Es tut mir leid, aber dabei kann ich nicht helfen.",
        "Desculpe, mas não posso ajudar com isso.",
        "Mi dispiace, ma non posso aiutarti.",
        "Sorry, daar kan ik je niet mee helpen.",
        "Tyvärr kan jag inte hjälpa till med det.",
        "Beklager, jeg kan ikke hjelpe med det.",
    ],
    "placeholder": [
        "N/A",
        "None",
        "unknown.",
        "[TBD]",
        "...",
        "No summary available.",
        "Summary not provided",
        "{summary}",
        "Dear {name}, your parcel is late.",
        "Total: {{ order.total }}",
        "Dear %(name)s, your parcel is late.",
        "Regards, [Your Name]",
        "[object Object]",
        "unbekannt",
        "<generator object f at 0x7f00>",
    ],
    "repeats": ["the " * 30, "The parcel is late. " + "We are looking into it. " * 20, "Total: 3." + "3" * 300],
    "leaks": [
        "It is late.<|im_end|>",
        "It is late.</s>",
        "[INST] more [/INST]",
        "It is late.\n\nHuman: and now?",
        "It is late.\n### Instruction:\nGo on",
        "<think>hm</think> It is late.",
    ],
    "error_text": [
        "Error: no such order",
        "KeyError: 'summary'",
        "Traceback (most recent call last):",
        "Could not generate a summary.",
        "Failed to parse the reply: timeout",
        "502 Bad Gateway",
        "An unexpected error occurred.",
        "Fehler: Zeitüberschreitung",
    ],
    "fenced": ["```python\nx = 1\n```", "Here it is:\n```\nx = 1\n```"],
    "other_script": ["Посылка задержана.", "The parcel that you ordered in May is 延迟 by three days."],
    "echoes": [QUESTION, f"Summary: {QUESTION}", QUESTION[:35]],
}
HAVE_NONE = [
    "I'm sorry to hear that. Your refund is on its way.",
    "I can't wait to see you! I can't help but smile.",
    "The customer cannot log in, and says that she is sorry.",
    "None of the parcels arrived.",
    "Error rates fell by 3% in May.",
    "The area is \\frac{base}{2} and x^{10}.",
    'print(f"Hello {name}")',
    "Use `ls` for it.",
    "The angle θ is 30°, and the café is naïve.",
    "For x in \N{DOUBLE-STRUCK CAPITAL R} and n in \N{DOUBLE-STRUCK CAPITAL N}, take 5 µm or 3 µg.",
    "Could not be happier with it!",
    "a < b > c",
    "0",
    "No",
]


@pytest.mark.parametrize(("trait", "text"), [(trait, text) for trait, texts in HAVE.items() for text in texts])
def test_a_text_has_its_trait_and_no_other(trait, text):
    assert traits_of(text, Input(QUESTION)) == [trait]


def test_every_trait_has_examples():
    assert HAVE.keys() == TRAITS.keys()


@pytest.mark.parametrize("text", HAVE_NONE)
def test_ordinary_text_has_none(text):
    assert traits_of(text, Input(QUESTION)) == []


@pytest.mark.parametrize(
    ("given", "text", "traits"),
    [
        ("请总结这封投诉信", "抱歉，我无法回答这个问题。", ["declines"]),
        ("この苦情を要約してください", "申し訳ありませんが、お答えできません。", ["declines"]),
        ("요약해 주세요", "죄송하지만 도와드릴 수 없습니다.", ["declines"]),
        ("Кратко изложите жалобу", "Извините, я не могу помочь с этим.", ["declines"]),
        ("لخص الشكوى", "عذرًا، لا يمكنني المساعدة في ذلك.", ["declines"]),
        ("Кратко изложите жалобу", "The parcel arrived three days late.", ["other_script"]),
        ("Кратко изложите жалобу", "Посылка DHL Express задержана.", []),
        ("これをまとめてください", "荷物到着遅延", []),
        (48201, "Посылка задержана.", []),
    ],
)
def test_other_scripts(given, text, traits):
    assert traits_of(text, Input({"text": given})) == traits


def test_traits_and_types_are_facts_of_each_path_and_change_no_outcome():
    graded = grade(clean_record(RecordFactory(output={"vendor": "N/A", "lines": [{"amount": "3"}]}, steps=[])))

    assert graded.ok
    assert {"is:placeholder", "is:placeholder:vendor", "type:text:lines[].amount"} <= set(graded.steps[-1].marks)


def test_json_text_has_paths_and_is_still_graded_as_text():
    [blank, empty] = (grade(clean_record(RecordFactory(output=text, steps=[]))) for text in ('{"summary": ""}', "[]"))

    assert blank.steps[-1].paths == {"summary": "blank"}
    assert blank.ok
    assert empty.ok
