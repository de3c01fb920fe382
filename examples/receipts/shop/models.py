from django.db import models


class Receipt(models.Model):
    customer = models.CharField(max_length=50)
    text = models.TextField()  # private: it names the cardholder
    merchant = models.CharField(max_length=100, blank=True)
    total = models.DecimalField(max_digits=12, decimal_places=2, null=True)
    revision = models.PositiveIntegerField(default=0)

    def store(self, fields):
        self.merchant, self.total = fields["merchant"], fields["total"]
        self.save()
