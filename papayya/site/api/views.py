"""What every API view shares: a key with a scope, one project, and no name that is quietly ignored."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from rest_framework import serializers, viewsets
from rest_framework.request import Request

from papayya.core import money
from papayya.core.errors import Refused
from papayya.core.messages import Message, term
from papayya.core.text import clip, storable, suggestion
from papayya.site.api import pagination
from papayya.site.api.bodies import is_chunked


def refuse_unknown(names: Iterable[str], known: Collection[str], kind: str) -> None:
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or (f" Use {', '.join(sorted(known))}." if known else " Leave it out.")
            raise Refused(f'"{clip(name, 60)}" is not a {kind} here.{hint}', code=f"unknown_{kind}")


class ProjectViewSet(viewsets.GenericViewSet):
    """Set `scopes` for each action. `queryset` is narrowed to the key's project through `project_path`."""

    scopes: Mapping[str, str] = {}
    lookup_url_kwarg = "id"
    project_path = "project"
    query_serializers: Mapping[str, type[serializers.Serializer]] = {}  # by action; read with `self.query()`
    paged_actions: Collection[str] = ("list",)
    metadata_class = None

    @property
    def project(self) -> Any:
        return self.request.auth.project  # type: ignore[union-attr]

    @property
    def actor(self) -> str:
        return f"key:{self.request.auth.name}"  # type: ignore[union-attr]

    def get_queryset(self) -> Any:
        queryset = super().get_queryset()
        if getattr(self, "swagger_fake_view", False):
            return queryset.none()
        return queryset.filter(**{self.project_path: self.project})

    def filter_queryset(self, queryset: Any) -> Any:
        return super().filter_queryset(queryset) if self.action == "list" else queryset

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        if not all(storable(str(value)) for value in kwargs.values()):
            raise Refused("This project has nothing with that name. Check its spelling.", code="not_found", status=404)
        refuse_unknown(request.query_params, self._parameters(), "parameter")
        for name, values in request.query_params.lists():
            if len(values) > 1 or not values[0].strip():
                raise Refused(f'Give "{name}" once and with a value, or leave it out.')
        if is_chunked(request._request):
            # DRF takes a request with no Content-Length for an empty one, and has no public way to say otherwise.
            request._stream = request._request  # type: ignore[assignment]

    def body(self, serializer: type[serializers.Serializer]) -> dict[str, Any]:
        return _validated(serializer, self.request.data)

    def query(self) -> dict[str, Any]:
        return _validated(self.query_serializers[self.action], self.request.query_params.dict())

    def _parameters(self) -> set[str]:
        known = set(pagination.PARAMETERS if self.action in self.paged_actions else ())
        if self.action == "list" and (filterset := getattr(self, "filterset_class", None)):
            known.update(filterset.base_filters)
        if self.action in self.query_serializers:
            known.update(self.query_serializers[self.action]().fields)
        return known


class Strict(serializers.Serializer):
    """A request body that refuses unknown keys: a misspelt term must never widen what is done."""

    terms: Collection[str] = ()  # the fields that are also flags, and that a refusal therefore names as data

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            refuse_unknown(data, self.fields, "field")
        return super().to_internal_value(data)


class OptionalText(serializers.CharField):
    """A column whose empty string means "none", sent as null."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"read_only": True, "allow_null": True, **kwargs})

    def to_representation(self, value: Any) -> Any:
        return str(value) if value else None


class Usd(OptionalText):
    """Picodollars as a decimal string. It is an estimate, and null when nothing was priced."""

    def to_representation(self, value: Any) -> Any:
        return money.usd(value)


def _validated(serializer: type[serializers.Serializer], data: Any) -> dict[str, Any]:
    checked = serializer(data=data)
    if not checked.is_valid():
        if name := next((name for name in checked.errors if name in getattr(checked, "terms", ())), None):
            raise Refused(Message(term(name), f": {checked.errors[name][0]}"), field=name)
        raise serializers.ValidationError(checked.errors)
    return dict(checked.validated_data)
