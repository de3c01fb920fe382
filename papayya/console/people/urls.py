from django.urls import path

from papayya.console.people.admin import change_own_password

root = [path("admin/password_change/", change_own_password)]
