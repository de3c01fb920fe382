import re

import pytest

from tests.docs import reference

ROOT = reference.DOCS.parent
PAGES = [ROOT / "README.md", *sorted(reference.DOCS.glob("*.md"))]


def test_the_references_are_current(db):
    for page, text in reference.pages():
        assert page.read_text() == text, "run `make docs`"


def test_every_command_has_an_example_and_json():
    for name, command in reference.commands():
        assert re.search(rf"Example: .*{name}", command.help), name
        assert name == "papayya manage" or any("--json" in parameter.opts for parameter in command.params), name


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text(), "the README does not list it"
