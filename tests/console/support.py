from django.contrib.auth.models import Group
from django.test import Client

from tests.factories import StaffFactory


def signed_in(role, *projects):
    """A client for a new member of `projects` who is in the group `role`."""
    user = StaffFactory()
    user.groups.add(Group.objects.get(name=role))
    user.projects.add(*projects)
    client = Client()
    client.force_login(user)
    client.user = user
    return client
