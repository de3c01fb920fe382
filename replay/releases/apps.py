from django.apps import AppConfig


class ReleasesConfig(AppConfig):
    name = "replay.releases"

    def ready(self) -> None:
        from papayya.ledger.recording.ingest import items_finished
        from papayya.runner.queue import redrives_claimed, redrives_starting
        from recovery.cohorts.previews import preview_saved
        from replay.releases.again import carry_symptoms
        from replay.releases.alerts import announce_move
        from replay.releases.judging import judge_finished
        from replay.releases.reuse import prepare
        from replay.releases.skipping import skip_superseded
        from replay.releases.states import release_moved

        items_finished.connect(judge_finished)
        redrives_starting.connect(skip_superseded)
        redrives_claimed.connect(prepare)
        preview_saved.connect(carry_symptoms)
        release_moved.connect(announce_move)
