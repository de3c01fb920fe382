from django.core.management.base import BaseCommand

from shop.agents import extract
from shop.models import Receipt


class Command(BaseCommand):
    help = "Read the receipts that have not been read, or those with the given keys."

    def add_arguments(self, parser):
        parser.add_argument("keys", nargs="*", type=int)

    def handle(self, *, keys, **_):
        for receipt in Receipt.objects.filter(**{"pk__in": keys} if keys else {"merchant": ""}).order_by("pk"):
            extract.run(receipt, item_id=receipt.pk, partition_key=receipt.customer)
