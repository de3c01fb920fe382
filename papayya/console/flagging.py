"""The form behind "This one was wrong"."""

from __future__ import annotations

import re
from typing import Any

from django import forms

from papayya.core import jsontext
from papayya.core.errors import Refused

_MEANT_AS_JSON = re.compile(r'\s*(?:\{\s*"|\[\s*[{\["])')


class FlagForm(forms.Form):
    reason = forms.CharField(label="What was wrong?", required=False, widget=forms.Textarea({"rows": 2}))
    corrected_output = forms.CharField(
        label="The right output",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 3, "class": "pp-mono"}),
        help_text="Optional. A re-drive that returns exactly this counts as recovered.",
    )
    stored_as = forms.ChoiceField(
        label="Store it as",
        required=False,
        choices=[("", "JSON if it is an object or a list, else text"), ("text", "text"), ("json", "JSON")],
        widget=forms.RadioSelect,
        initial="",
    )
    once = forms.UUIDField(required=False, widget=forms.HiddenInput)  # so that a double click is one signal

    def clean(self) -> dict[str, Any]:
        fields = self.cleaned_data
        text, kind = fields.get("corrected_output", "").replace("\r\n", "\n"), fields.pop("stored_as", "")
        try:
            fields["corrected_output"] = _read(text, kind) if text.strip() else None
        except Refused as refusal:
            self.add_error("corrected_output", f"{refusal.message} Correct it, or store it as text.")
        return fields


def stored_as(output: Any) -> str:
    """The choice that the form starts with, so that a correction has the type of the output that it replaces."""
    if isinstance(output, int | float):
        return "json"
    return "text" if isinstance(output, str) and output.strip() else ""


def _read(text: str, kind: str) -> Any:
    if kind == "text":
        return text
    try:
        value = jsontext.loads_shallow(text)
    except Refused:
        if kind == "json" or _MEANT_AS_JSON.match(text):
            raise
        return text
    if kind == "json" and value is None:
        raise Refused("A correction cannot be null.")
    return value if kind == "json" or text.lstrip().startswith(("{", "[")) else text
