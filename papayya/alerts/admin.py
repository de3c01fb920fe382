from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from papayya.alerts import channels
from papayya.alerts.models import Channel, Delivery
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.base import RecordAdmin, cleaned, operation


class ChannelForm(forms.Form):
    kind = forms.ChoiceField(choices=Channel.Kind.choices)
    address = forms.CharField(help_text="A URL, Slack's included, or an email address.")


@admin.register(Channel)
class ChannelAdmin(RecordAdmin):
    sidebar = ("Settings", "Alerts", "notifications")
    view_needs = "administer"
    intro = "Sent when an episode opens or closes, a model changes, or a release pauses or ends. None holds a payload."
    empty = "Nobody is told when something moves. Add a webhook or an email address."
    change_list_template = "admin/alerts/channels.html"
    ordering = ("pk",)

    def listing(self, request: HttpRequest) -> dict[str, Any]:
        deliveries = Delivery.objects.filter(channel__project=project_of(request)).select_related("alert", "channel")
        return {"form": ChannelForm(), "deliveries": deliveries.order_by("-pk")[:25]}

    @operation("administer", detail=False)
    def create(self, request: HttpRequest) -> HttpResponse | str:
        fields = cleaned(ChannelForm(request.POST))
        channel = channels.add_channel(project_of(request), **fields, actor=actor_of(request))
        if not channel.secret:
            return f"Alerts now go to {channel}."
        use = f"Alerts now go to {channel}. The receiver can check each request's signature with this secret."
        return self.render(request, "admin/secret.html", "The webhook's secret", secret=channel.secret, use=use)

    @operation("administer")
    def test(self, request: HttpRequest, channel: Channel) -> str:
        channels.send_test(channel, actor=actor_of(request))
        return f"A test is on its way to {channel}."

    @operation("administer")
    def remove(self, request: HttpRequest, channel: Channel) -> str:
        channels.remove_channel(channel, actor=actor_of(request))
        return f"Removed {channel}."

    @operation("administer")
    def retry(self, request: HttpRequest, channel: Channel) -> str:
        key = cleaned(_Retry(request.POST))["delivery"]
        channels.retry(get_object_or_404(channel.deliveries.all(), pk=key), actor=actor_of(request))
        return "It will be sent again."


class _Retry(forms.Form):
    delivery = forms.IntegerField()
