from django.apps import AppConfig


class CasesConfig(AppConfig):
    name = "replay.cases"

    def ready(self) -> None:
        from recovery.cohorts import selection
        from recovery.cohorts.previews import preview_saved
        from recovery.drift.scanning import project_scanned
        from replay.cases.cohort import carry_case_flags, from_case
        from replay.cases.watching import watch_project

        selection.RESOLVERS["case"] = from_case
        preview_saved.connect(carry_case_flags)
        project_scanned.connect(watch_project)
