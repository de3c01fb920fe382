from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("audits", "0002_corrections")]

    operations = [migrations.RemoveField("sealedrun", name) for name in ("recovers", "recovered", "recovery_text")]
