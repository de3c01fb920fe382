from typing import Any

from django.core.management.base import BaseCommand

from papayya.core.text import counted
from replay.repairs.attempts import end_for_rollback


class Command(BaseCommand):
    help = (
        "Before rolling Papayya back: end every repair replay that has started and not finished, with the error "
        "execution_interrupted_by_rollback. Completed reports are kept. Example: papayya manage endrepairs"
    )

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(f"Ended {counted(end_for_rollback(), 'interrupted replay')}.")
