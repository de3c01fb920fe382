from django.apps import AppConfig


class ReleasesConfig(AppConfig):
    name = "replay.releases"

    def ready(self) -> None:
        from papayya.ledger.ingest import items_finished
        from replay.releases.judging import judge_finished

        items_finished.connect(judge_finished)
