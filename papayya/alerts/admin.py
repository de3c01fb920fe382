from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.html import format_html

from papayya.alerts import channels
from papayya.alerts.models import Channel, Delivery
from papayya.site.admin.access import actor_of, project_of
from papayya.site.admin.display import ago, badge
from papayya.site.admin.lists import RecordAdmin, button, column
from papayya.site.admin.views import cleaned, operation, render


class ChannelForm(forms.Form):
    kind = forms.ChoiceField(choices=Channel.Kind.choices)
    address = forms.CharField(help_text="A webhook's URL (Slack's works too), or an email address.")
    name = forms.CharField(required=False, max_length=100, help_text="Optional. A webhook's URL is not shown again.")


@admin.register(Channel)
class ChannelAdmin(RecordAdmin):
    view_needs = "administer"
    intro = "Alerts report drift, silences, changes of model, releases and regressed cases. They hold no payloads."
    empty = "Alerts are not sent anywhere yet. Add a webhook or an email address."
    change_list_template = "admin/alerts/channels.html"
    list_display = (
        column("channel", str),
        column("kind", lambda channel: badge(channel.kind)),
        column("added", lambda channel: ago(channel.created_at)),
        "buttons",
    )
    list_display_links = None
    ordering = ("pk",)

    @admin.display(description="")
    def buttons(self, channel: Channel) -> str:
        remove = button(channel, "remove", "Remove", confirm=f"Stop sending alerts to {channel}?")
        return format_html("{} {}", button(channel, "test", "Send a test"), remove)

    def list_context(self, request: HttpRequest) -> dict[str, Any]:
        deliveries = Delivery.objects.filter(channel__project=project_of(request)).select_related("alert", "channel")
        return {"form": ChannelForm(), "deliveries": deliveries.order_by("-pk")[:25]}


@operation("administer")
def create(request: HttpRequest) -> HttpResponse | str:
    fields = cleaned(ChannelForm(request.POST))
    channel = channels.add_channel(project_of(request), **fields, actor=actor_of(request))
    if not channel.secret:
        return f"Alerts now go to {channel}."
    use = f"Alerts now go to {channel}. The receiver can check each request's signature with this secret."
    return render(request, "admin/secret.html", "The webhook's secret", secret=channel.secret, use=use)


@operation("administer", Channel.objects)
def send_test(request: HttpRequest, channel: Channel) -> str:
    channels.send_test(channel, actor=actor_of(request))
    return f"A test is on its way to {channel}."


@operation("administer", Channel.objects)
def remove(request: HttpRequest, channel: Channel) -> HttpResponse:
    removed = f"Removed {channel}."
    channels.remove_channel(channel, actor=actor_of(request))
    messages.success(request, removed)
    return redirect("admin:alerts_channel_changelist")


@operation("administer", Channel.objects)
def retry(request: HttpRequest, channel: Channel) -> str:
    key = cleaned(_Retry(request.POST))["delivery"]
    channels.retry(get_object_or_404(channel.deliveries.all(), pk=key), actor=actor_of(request))
    return "It will be sent again."


class _Retry(forms.Form):
    delivery = forms.IntegerField()
