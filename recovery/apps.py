from django.apps import AppConfig


class RecoveryConfig(AppConfig):
    name = "recovery"

    def ready(self) -> None:
        from recovery.triage.actions import reopen_flagged
        from signals.recording import items_flagged

        items_flagged.connect(reopen_flagged)
