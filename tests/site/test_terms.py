"""Every surface takes the declared terms, and words a term in its own way without touching users' text."""

import html

import pytest
import typer

from papayya.cli.commands.pull.command import app as pull
from papayya.core.messages import Message, as_parameter, term, worded
from papayya.core.terms import TERMS
from papayya.core.text import flag_of
from papayya.site.admin.links import cohort_url
from recovery.cohorts.filters import CohortFilter, FlagFilter
from recovery.cohorts.forms import PredicateForm


def test_the_filter_the_form_and_the_options_are_the_declared_terms():
    switches = {name for name, declared in TERMS.items() if declared.kind == "switch"}
    options = {option.opts[0]: option.is_flag for option in typer.main.get_command(pull).params}

    assert {name: isinstance(f, FlagFilter) for name, f in CohortFilter.base_filters.items()} == {
        name: name in switches for name in TERMS
    }
    assert {field.name: field.label for field in PredicateForm()} == {n: t.label for n, t in TERMS.items() if t.label}
    assert {name for name in TERMS if options[flag_of(name)]} == switches


def test_only_the_terms_of_a_message_are_worded():
    message = Message('No tenant "--since {0} %s". Try ', Message(term("outcome", "any"), " or "), term("all", True))

    assert message == 'No tenant "--since {0} %s". Try --outcome any or --all'
    assert worded(message, as_parameter) == 'No tenant "--since {0} %s". Try outcome=any or all=true'


@pytest.mark.parametrize("text", ["yesterday", "--until since", "100%"])
def test_the_api_names_the_parameter_and_the_cli_the_flag(api, cli, text):
    error = api.get("/api/v1/items/", {"since": text}).json()["error"]
    refused = cli("pull", f"--since={text}", "--json")

    assert (error["code"], error["field"]) == ("invalid", "since")
    assert error["message"].startswith(f'since: "{text}" is not a time. Write ')
    assert refused.json == {"error": {"code": "invalid", "field": "since", "message": "--" + error["message"]}}


def test_a_saved_note_keeps_a_tenant_that_looks_like_a_flag(api, cli):
    pulled = cli("pull", "--tenant=--since", "--since", "2026-08-01", "--dry-run", "--json").json
    notes = ["Window: from 2026-08-01T00:00:00Z up to, not including, now.", 'No item has the tenant "--since".']

    assert pulled["notes"] == notes
    assert api.get(f"/api/v1/previews/{pulled['preview']}/").json()["notes"] == notes


def test_a_bad_option_of_a_request_body_is_named_as_its_flag(api, cli):
    assert api.post("/api/v1/purges/", {"older_than": "old"}, format="json").json()["error"]["field"] == "older_than"
    assert '--older-than: "old" is not a time.' in cli("purge", "--older-than", "old", "--dry-run").err
    assert "--max-cost: Write dollars" in cli("release", "--all", "--max-cost", "lots").err


def test_the_admin_names_the_field_and_keeps_a_tenant_that_looks_like_a_flag(admin_client, project):
    def page(**terms):
        return html.unescape(admin_client.get(cohort_url(**terms)).text)

    assert 'No item has the tenant "--since --max-cost".' in page(tenant="--since --max-cost")
    assert '"Since": "--until now" is not a time.' in page(since="--until now")
