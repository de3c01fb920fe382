"""The pieces that admin templates share."""

from __future__ import annotations

import re
from typing import Any

from django import template
from django.apps import apps
from django.contrib import admin
from django.contrib.admin.templatetags import admin_list
from django.core.paginator import Paginator
from django.utils.html import escape, format_html
from django.utils.safestring import mark_safe
from django.utils.text import capfirst

from papayya.console.conversation.layout import TURNS_A_PAGE, side_by_side
from papayya.console.folding import fold, readable, sides
from papayya.core.text import counted
from papayya.site.admin.display import ago, badge, capped, cost, labelled, one_line, percent, person, url_of, when
from papayya.site.admin.links import cohort_url, feed_url
from recovery.cohorts.wording import explained, terms_in_words

register = template.Library()
for _filter in (when, ago, person, badge, url_of, readable, sides, counted, capped, cost, percent, labelled, explained):
    register.filter(_filter)
register.filter("json", fold)
register.filter(one_line)
register.filter("in_words", terms_in_words)
register.simple_tag(feed_url)
register.simple_tag(cohort_url)


@register.filter
def number(value: int | None) -> str:
    return f"{value or 0:,}"


@register.filter
def duration(ms: float | None) -> str:
    if ms is None:
        return "-"
    if ms < 1_000:
        return "<1 ms" if ms < 1 else f"{ms:.0f} ms"
    return f"{ms / 1_000:.1f} s" if ms < 120_000 else f"{ms / 60_000:,.1f} min"


@register.filter
def spaced(word: str) -> str:
    return word.replace("_", " ")


@register.filter
def coded(message: str) -> str:
    """Show the commands between backticks as code. Not for a refusal, which may quote backticks that were typed."""
    return mark_safe(re.sub(r"`(papayya [^`]*)`", r"<code>\1</code>", escape(message)))


@register.filter
def pointed(message: str) -> str:
    """Mark a mistake within its expression. The line of carets that a terminal shows under it cannot wrap."""
    if not (found := re.fullmatch(r"(?s:(.*))\n  (.*)\n  ( *)(\^+)", message)):
        return message
    said, text, start, end = found[1], found[2], len(found[3]), len(found[3] + found[4])
    return format_html("{}\n<code>{}<mark>{}</mark>{}</code>", said, text[:start], text[start:end] or " ", text[end:])


@register.filter
def short(id: object) -> str:
    return str(id)[:8]


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<span class="material-symbols-outlined" aria-hidden="true">{}</span>', name)


@register.inclusion_tag("admin/parts/command.html")
def command(text: str) -> dict[str, Any]:
    return {"pieces": re.findall(r"(\s*)(\S+)", text)}  # so that no line breaks at a flag's hyphen


@register.simple_tag(takes_context=True)
def form_tokens(context: Any) -> str:
    """What every POST form holds: the CSRF token, and the project that the page showed."""
    hidden = (
        '<input type="hidden" name="csrfmiddlewaretoken" value="{}"><input type="hidden" name="in_project" value="{}">'
    )
    return format_html(hidden, context["csrf_token"], context["project"].pk)


@register.simple_tag(takes_context=True)
def buttons(context: Any, page: str) -> str:
    """What other apps' admins add to this page, by their `buttons_on`."""
    admins = [admin.site.get_model_admin(model) for model in apps.get_models() if admin.site.is_registered(model)]
    names = [getattr(each, "buttons_on", {}).get(page) for each in admins]
    return mark_safe("".join(context.template.engine.get_template(name).render(context) for name in names if name))


@register.simple_tag(takes_context=True)
def conversations(context: Any, before: Any, after: Any) -> Any:
    """A page of two attempts' turns, side by side. It starts at their first difference."""
    rows = side_by_side(before, after)
    first = next((at for at, (_, _, differs) in enumerate(rows) if differs), 0)
    return Paginator(rows, TURNS_A_PAGE).get_page(context["request"].GET.get("p") or first // TURNS_A_PAGE + 1)


@register.inclusion_tag("admin/parts/results.html")
def results(cl: Any) -> dict[str, Any]:
    """Each cell is given its column's heading, which a phone shows in place of the table's head."""
    table: dict[str, Any] = admin_list.result_list(cl)
    headings = [
        "" if "action-checkbox" in each["class_attrib"] else capfirst(each["text"]) for each in table["result_headers"]
    ]
    rows = [zip(headings, cells, strict=True) for cells in table["results"]]
    cells_by_row = [
        [mark_safe(f'{cell[:3]} data-heading="{escape(name)}"{cell[3:]}') for name, cell in row] for row in rows
    ]
    return table | {"results": cells_by_row}


@register.simple_tag
def choices(cl: Any, spec: Any) -> list[dict[str, Any]]:
    return list(spec.choices(cl))


@register.simple_tag
def page_of(cl: Any) -> Any:
    return cl.paginator.get_page(cl.page_num)
