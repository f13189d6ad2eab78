"""The fields of a call to an admin route."""

from typing import TypeVar

import msgspec
from starlette.requests import Request

from warmgate.core.errors import ApiError

T = TypeVar("T")


async def read_fields(request: Request, kind: type[T]) -> T:
    try:
        if request.method != "POST":
            return msgspec.convert(dict(request.query_params), kind, strict=False)
        if request.query_params:
            raise msgspec.DecodeError("a POST takes its fields in the body, not in the query")
        return msgspec.json.decode(await request.body(), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        fields = ", ".join(getattr(kind, "__struct_fields__", ()))
        raise ApiError(400, "invalid_request", f"Send a JSON object with any of {fields}: {error}.") from None
