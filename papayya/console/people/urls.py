from django.urls import path

from papayya.console.people import signon
from papayya.console.people.admin import change_own_password
from papayya.site.signon import PROVIDER

root = [
    path("admin/password_change/", change_own_password),
    path("admin/sign-on/", signon.start, name="sign_on"),
    path("admin/sign-on/callback/", signon.finish, {"provider_id": PROVIDER}, name="openid_connect_callback"),
]
