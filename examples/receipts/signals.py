from django.db.models.signals import pre_save
from django.dispatch import receiver


@receiver(pre_save, sender="shop.Receipt")
def count_revision(instance, **_):
    instance.revision += 1
