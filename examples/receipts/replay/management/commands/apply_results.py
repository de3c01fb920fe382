from django.core.management.base import BaseCommand
from shop.models import Receipt

import papayya


class Command(BaseCommand):
    help = "Write what releases have recovered. It is safe to run at any time, and again after a crash."

    def handle(self, **_):
        applied = 0
        for result in papayya.results(agent="receipts"):
            Receipt.objects.get(pk=result.item_id, customer=result.tenant).store(result.output)
            result.acknowledge()
            applied += 1
        self.stdout.write(f"Applied {applied:,}.")
