import io
import zipfile

from tests.evidence.forging import edit_events, files_of, first, reseal


def zipped(run):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files_of(run).items():
            archive.writestr(zipfile.ZipInfo(f"{run.name}/{name}"), content)  # with a fixed date
    return packed.getvalue()


def reword(run, text="Honey is never ripe."):
    """An edit that no check of the directory alone can see."""

    def change(events):
        claim = first(events, "claim")["claim"]
        claim["statement"] = events[-1]["output"]["final_answer"] = f"{text} {claim['statement']}"

    edit_events(run, change)
    reseal(run)
