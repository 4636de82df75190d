"""The OpenAPI description, made from the table of routes and the types that read and write their JSON."""

import inspect
from collections.abc import Iterable
from importlib.metadata import version
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import msgspec

from latchlog.adapters.access.roles import GRANTS
from latchlog.adapters.http.calls import JSON, Route
from latchlog.adapters.http.parameters import ParamsReader
from latchlog.adapters.protocol import problems
from latchlog.engine.model.entries import Entry

_ERRORS = {
    400: "A parameter or the body is invalid",
    401: "The token is missing or not known",
    403: "The token's role or scope does not allow it",
    404: "Something it names does not exist",
    409: "The present state does not allow it",
    413: "It is over a limit",
    503: "The store is failing or the engine is stopping; retry after `Retry-After` seconds",
}


class ServerSentEvent(msgspec.Struct):
    """`id` is a cursor. `data` is JSON: an `Entry` or, in a named event, the position reached."""

    id: str
    data: str
    event: str = "message"


_SHAPES: dict[str, Any] = {"text/event-stream": ServerSentEvent}


class _Schemas:
    """Hands out schemas that are filled in at the end, when all the types that share components are known."""

    def __init__(self) -> None:
        self._wanted: list[tuple[Any, dict[str, Any]]] = [(Entry, {})]

    def of(self, kind: Any) -> dict[str, Any]:
        # msgspec describes only unions that it could decode, which one of untagged structs is not.
        if get_origin(kind) is list:
            return {"type": "array", "items": self.of(get_args(kind)[0])}
        if get_origin(kind) in (Union, UnionType):
            return {"anyOf": [self.of(each) for each in get_args(kind)]}
        schema: dict[str, Any] = {}
        self._wanted.append((kind, schema))
        return schema

    def components(self) -> dict[str, Any]:
        kinds = [kind for kind, _ in self._wanted]
        made, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
        for (_, schema), content in zip(self._wanted, made, strict=True):
            schema |= content
        return components | {"Entry": made[0]}


def document(routes: Iterable[Route]) -> dict[str, Any]:
    schemas = _Schemas()
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    problem = {problems.MEDIA_TYPE: {"schema": schemas.of(problems.ProblemDocument)}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Latchlog", "version": version("latchlog")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {str(status): {"description": text, "content": problem} for status, text in _ERRORS.items()},
            "schemas": schemas.components(),
        },
    }


def _operation(route: Route, schemas: _Schemas) -> dict[str, Any]:
    summary, _, details = (inspect.getdoc(route.handler) or "").partition("\n\n")
    returned = get_type_hints(route.handler)["return"] if route.media == JSON else _SHAPES.get(route.media, str)
    roles = ", ".join(role for role, granted in GRANTS.items() if route.needs in granted)
    errors = [status for status in _ERRORS if route.needs is not None or status not in (403, 409)]
    operation: dict[str, Any] = {
        "operationId": route.handler.__name__,
        "tags": [route.handler.__module__.rpartition(".")[2]],
        "summary": summary,
        "description": f"{details}\n\nRoles: {roles}.".strip() if roles else details,
        "parameters": [_parameter(route, field) for field in ParamsReader(route).fields],
        "responses": {
            "200": {"description": summary, "content": {route.media: {"schema": schemas.of(returned)}}},
            **{str(status): {"$ref": f"#/components/responses/{status}"} for status in errors},
        },
    }
    if route.media == "text/event-stream":
        operation["parameters"].append({"name": "Last-Event-ID", "in": "header", "schema": {"type": "string"}})
    if route.needs is None:
        operation["security"] = []
    if route.body is not None:
        operation["requestBody"] = {"required": True, "content": {JSON: {"schema": schemas.of(route.body)}}}
    return operation


def _parameter(route: Route, field: msgspec.structs.FieldInfo) -> dict[str, Any]:
    # An optional parameter is left out, never null.
    schema = msgspec.json.schema(field.type)
    choices = [each for each in schema.get("anyOf", [schema]) if each != {"type": "null"}]
    schema = choices[0] if len(choices) == 1 else {"anyOf": choices}
    if not field.required and field.default not in (None, (), msgspec.NODEFAULT):
        schema["default"] = field.default
    place = "path" if f"{{{field.name}}}" in route.path else "query"
    return {"name": field.encode_name, "in": place, "required": field.required, "schema": schema}
