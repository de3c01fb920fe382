from django.apps import AppConfig


class RecoveryConfig(AppConfig):
    name = "recovery"

    def ready(self) -> None:
        from papayya.ledger.recording.ingest import items_finished
        from recovery.checks.findings import store_those_of_redrives
        from recovery.triage.actions import reopen_flagged
        from signals.recording import items_flagged

        items_finished.connect(store_those_of_redrives)
        items_flagged.connect(reopen_flagged)
