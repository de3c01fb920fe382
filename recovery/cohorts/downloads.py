"""A preview's fixtures as a zip file, with the files that `papayya pull` would write."""

from __future__ import annotations

import json
import tempfile
import zipfile

from django.http import FileResponse

from papayya.core.errors import Refused
from papayya.core.fixture import file_name
from recovery.cohorts.fixtures import fixtures_of, profile_files, sample_of
from recovery.cohorts.previews import note_pull
from recovery.models import Preview

MOST_FIXTURES = 1_000


def fixtures_zip(preview: Preview, *, actor: str) -> FileResponse:
    """A larger cohort gives a sample that is spread over tenants and reasons, and the file's name says so."""
    keys = sample_of(preview, MOST_FIXTURES)
    if not keys:
        raise Refused("None of these items has a finished record, so there is no fixture to download.")
    note_pull(preview, actor=actor)
    file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for fixture in fixtures_of(preview, keys):
            name = file_name(fixture["item_id"], fixture["record_id"])
            archive.writestr(f"fixtures/{name}", json.dumps(fixture, indent=2) + "\n")
        for name, profile in profile_files(preview).items():
            archive.writestr(f"fixtures/{name}", json.dumps(profile, indent=2) + "\n")
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=f"fixtures-{len(keys)}-of-{preview.total}.zip")
