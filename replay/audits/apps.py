from django.apps import AppConfig
from django.db.models.signals import pre_delete


class AuditsConfig(AppConfig):
    name = "replay.audits"

    def ready(self) -> None:
        from replay.audits.purging import remove_traces

        pre_delete.connect(remove_traces, self.get_model("SealedRun"))
