import uuid

import papayya


def test_the_agent_has_the_last_word_on_a_tag(sent):
    @papayya.agent
    def tagged(run, doc):
        run.tag("prompt", 7)
        run.tag("draft", None)
        return doc

    tagged.run("a", tags={"prompt": "6", "draft": True, "user": uuid.UUID(int=1)})
    tagged("b")
    assert [item["tags"] for item in sent()] == [{"user": str(uuid.UUID(int=1)), "prompt": "7"}, {"prompt": "7"}]


def test_an_agent_keeps_its_own_tags_parameter(sent):
    @papayya.agent
    def label(doc, tags):
        return tags

    assert label("a", tags=["red"]) == label.run({"doc": "a", "tags": ["red"]}, tags={"env": "prod"}) == ["red"]
    assert [item.get("tags") for item in sent()] == [None, {"env": "prod"}]


def test_a_bad_tag_is_reported_and_stops_nothing(sent, caplog, capsys):
    assert papayya.agent(lambda doc: doc, name="echo").run("a", tags={"env": "prod", "user": object()}) == "a"
    assert sent()[0]["tags"] == {"env": "prod"}
    assert 'The tag "user" must be text' in caplog.text + capsys.readouterr().err


def test_the_redact_hook_sees_each_tag_once(sent):
    def hide(value):
        if isinstance(value, dict):
            return {key: part for key, part in value.items() if key != "secret"}
        return f"<{len(value)}@>" if isinstance(value, str) and "@" in value else value

    agent = papayya.agent(lambda doc: doc, name="echo", redact=hide)
    agent.run("a", tags={"user": "u@example.org", "secret": "s", "env": "prod"})
    tags = sent()[0]["tags"]
    assert tags == {"user": "<13@>", "secret": "[redacted]", "env": "prod"}
    assert agent.execute({"id": "1", "input": "a", "mode": "redrive", "tags": tags})["tags"] == tags
