"""Path and query parameters, read into the struct that a route's handler declares."""

from typing import Any, get_origin, get_type_hints
from urllib.parse import parse_qsl, unquote

import msgspec
from starlette.requests import Request

from latchlog.adapters.http.calls import Params, Route
from latchlog.engine.model.errors import Refused, suggestion


class ParamsReader:
    """Reads the parameters of requests to one route."""

    def __init__(self, route: Route) -> None:
        self.kind: type[Params] | None = get_type_hints(route.handler).get("params")
        self.fields = msgspec.structs.fields(self.kind) if self.kind else ()
        self._in_query = {each.encode_name: each for each in self.fields if f"{{{each.name}}}" not in route.path}

    def read(self, request: Request) -> tuple[Params, ...]:
        """The handler's arguments after its call. A misspelt filter is refused, since ignoring it would mislead."""
        query = request.scope["query_string"]
        if self.kind is None and not query:
            return ()
        given: dict[str, Any] = {name: unquote(value) for name, value in request.path_params.items()}
        for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
            if name not in self._in_query:
                raise Refused("invalid", f"there is no parameter {name[:256]!r}{suggestion(name, self._in_query)}")
            if get_origin(self._in_query[name].type) is tuple:
                given.setdefault(name, []).append(value)
            elif given.setdefault(name, value) != value:
                raise Refused("invalid", f"the parameter {name!r} is given twice")
        try:
            return (msgspec.convert(given, self.kind, strict=False),) if self.kind else ()
        except msgspec.ValidationError as error:
            raise Refused("invalid", f"a parameter is wrong: {error}") from None
