from __future__ import annotations

from typing import Any

from django import forms
from unfold.widgets import UnfoldAdminFileFieldWidget

from papayya.core import limits
from papayya.evidence.audit.checks import POLICIES
from papayya.ledger.models import Project
from replay.audits.models import SealedRun

_OFFERED = 200
_LIMIT = f"{limits.REQUEST_BYTES // limits.MIB} MiB"


class TermsForm(forms.Form):
    policy = forms.ChoiceField(choices=[(name, name) for name in POLICIES])
    recovers: forms.Field = forms.ModelChoiceField(
        None, required=False, label="Corrects", empty_label="No other run", to_field_name="uuid"
    )

    def __init__(self, project: Project, *args: Any, run: SealedRun | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        others = SealedRun.objects.filter(project=project).exclude(pk=run.pk if run else 0).order_by("-pk")
        field: Any = self.fields["recovers"]
        if run and run.corrects.exists():
            field.label = "Also corrects"
        field.queryset = others  # any is accepted; the recent ones are offered
        offered = list(others.exclude(state=SealedRun.State.PASSED).values("uuid", "name", "digest")[:_OFFERED])
        if (chosen := self.initial.get("recovers")) and chosen not in [row["uuid"] for row in offered]:
            offered += others.filter(uuid=chosen).values("uuid", "name", "digest")
        choices = [(str(row["uuid"]), f"{row['name']} ({row['digest'][:8]})") for row in offered]
        field.widget.choices = [("", field.empty_label), *choices]


class UploadForm(TermsForm):
    archive = forms.FileField(  # Unfold's script fails on any other file widget
        widget=UnfoldAdminFileFieldWidget, help_text=f"A zip or tar archive of one run, up to {_LIMIT}."
    )
    field_order = ["archive"]

    def clean_archive(self) -> Any:
        if (archive := self.cleaned_data["archive"]).size > limits.REQUEST_BYTES:
            raise forms.ValidationError(f"This is over {_LIMIT}. Check it where it is, with `papayya audit`.")
        return archive
