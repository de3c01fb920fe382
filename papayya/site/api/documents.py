"""JSON that a serializer passes through whole, and its description in the OpenAPI schema.

A form is written as in `papayya.evidence.format.schemas`:

    str, int, float, bool, None    themselves
    Any                            a user's value, which may be any JSON
    [form]                         a list
    (form, form)                   either
    {"a", "b"}                     one of these strings
    {"key": form, "key?": form}    an object; `?` marks a key that may be absent, and "*" stands for all other keys
    Named(name, form)              a component of the schema; its name as a string refers to it from inside

A TypedDict may stand for an object, so that what `papayya.core` defines is not written twice.
"""

from __future__ import annotations

import types
from dataclasses import dataclass
from typing import Any, Literal, Required, Union, get_args, get_origin, get_type_hints, is_typeddict

from drf_spectacular.extensions import OpenApiSerializerExtension, OpenApiSerializerFieldExtension
from drf_spectacular.plumbing import ComponentRegistry, ResolvedComponent, is_serializer
from rest_framework import serializers

_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean"}
_VALUE = {"description": "Any JSON value. It is yours, and Papayya gives it no form.", "nullable": True}


@dataclass(eq=False)
class Named:
    """It can also stand for a whole body, in `extend_schema`."""

    name: str
    form: Any

    def __deepcopy__(self, memo: Any) -> Named:
        return self  # DRF copies a field's arguments for each serializer


class Json(serializers.Field):
    """`form`, or a serializer in its place, only describes the value. Whatever reads the value checks it."""

    def __init__(self, form: Any = Any, **options: Any) -> None:
        super().__init__(**options)
        self.form = form

    def to_internal_value(self, data: Any) -> Any:
        return data

    def to_representation(self, value: Any) -> Any:
        return value


class _JsonExtension(OpenApiSerializerFieldExtension):
    target_class = Json
    match_subclasses = True

    def map_serializer_field(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        if is_serializer(self.target.form, strict=True):
            return auto_schema.resolve_serializer(self.target.form, direction).ref
        return described(self.target.form, auto_schema.registry)


class _NamedExtension(OpenApiSerializerExtension):
    target_class = Named

    def get_name(self, auto_schema: Any, direction: Any) -> str:
        return self.target.name

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        return described(self.target.form, auto_schema.registry)


def described(form: Any, registry: ComponentRegistry) -> dict[str, Any]:
    """The OpenAPI schema of a form. The components that it names are added to `registry`."""
    form = _from_hint(form)
    if form is Any or isinstance(form, Named):
        name, schema = (form.name, described(form.form, registry)) if isinstance(form, Named) else ("JsonValue", _VALUE)
        registry.register_on_missing(ResolvedComponent(name, ResolvedComponent.SCHEMA, schema, Named))
        return described(name, registry)
    if isinstance(form, str):
        return {"$ref": f"#/components/schemas/{form}"}
    if isinstance(form, list):
        return {"type": "array", "items": described(form[0], registry)}
    if isinstance(form, set):
        return {"type": "string", "enum": sorted(form)}
    if isinstance(form, tuple):
        each = [described(one, registry) for one in form if one not in (None, types.NoneType)]
        either = {"anyOf": each} if len(each) > 1 else {"allOf": each} if "$ref" in each[0] else each[0]
        return either | ({"nullable": True} if len(each) < len(form) else {})
    if isinstance(form, dict):
        fields = {key.removesuffix("?"): described(inner, registry) for key, inner in form.items()}
        others, required = fields.pop("*", None), [key for key in form if key in fields]
        parts = {"properties": fields, "required": required, "additionalProperties": others}
        return {"type": "object"} | {keyword: part for keyword, part in parts.items() if part}
    return {"type": _PLAIN[form]}


def fields_of(typed: Any) -> dict[str, Any]:
    """A TypedDict as the form of an object."""
    hints, marked = get_type_hints(typed), get_type_hints(typed, include_extras=True)
    return {key if typed.__total__ or get_origin(marked[key]) is Required else f"{key}?": hints[key] for key in hints}


def _from_hint(hint: Any) -> Any:
    origin, inner = get_origin(hint), get_args(hint)
    if is_typeddict(hint) and hint.__module__ == "papayya.core.record":  # which keeps the keys that it does not list
        return Named(f"Record{hint.__name__.removeprefix('Record')}", fields_of(hint) | {"*": Any})
    if is_typeddict(hint):
        return Named(hint.__name__, fields_of(hint))
    if origin is Literal:
        return set(inner)
    if origin in (Union, types.UnionType):
        return inner
    return [inner[0]] if origin is list else {"*": inner[1]} if origin is dict else hint
