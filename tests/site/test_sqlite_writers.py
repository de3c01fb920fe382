import threading

import pytest
from django.db import connection, transaction

from papayya.ledger.models import Project
from tests.server import wait_for


@pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL queues its own writers")
def test_a_writer_that_waits_goes_before_one_that_comes_back(transactional_db):
    def write(name):
        with transaction.atomic():
            Project.objects.create(name=name)

    other = threading.Thread(target=lambda: (write("waiting"), connection.close()))
    with transaction.atomic():
        other.start()
        wait_for(lambda: len(connection._line._writers) == 2)
    write("back")
    other.join()

    assert list(Project.objects.order_by("pk").values_list("name", flat=True)) == ["waiting", "back"]
