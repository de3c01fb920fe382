from django.apps import AppConfig


class RepairsConfig(AppConfig):
    name = "replay.repairs"

    def ready(self) -> None:
        from replay.releases.judging import sources_recovered
        from replay.repairs.evidence import reconcile_recovered

        sources_recovered.connect(reconcile_recovered)
