from django.core.management.base import BaseCommand

from shop.models import Receipt


class Command(BaseCommand):
    help = "Make up receipts. The later ones are for over a thousand."

    def add_arguments(self, parser):
        parser.add_argument("--small", type=int, default=1500)
        parser.add_argument("--large", type=int, default=1000)
        parser.add_argument("--card", default="4000 0000 0000 0002")

    def handle(self, *, small, large, card, **_):
        totals = [10 + n % 900 + 0.25 for n in range(small)] + [1000 + 7 * n + 0.5 for n in range(large)]
        Receipt.objects.bulk_create(
            Receipt(customer=f"customer-{n % 5}", text=f"Merchant: Store {n % 40}\nCard: {card}\nTotal: {total:,.2f}")
            for n, total in enumerate(totals)
        )
