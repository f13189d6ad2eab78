"""Lists, a page at a time."""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct
from starlette.responses import Response

from warmgate.api.documents.calls import json_reply
from warmgate.documents.library import is_own_id
from warmgate.documents.library.refusals import not_found

T = TypeVar("T")

_WRITTEN_IN_PLACE = 100


class Paging(Struct):
    after: str | None = None
    before: str | None = None
    order: Literal["asc", "desc"] = "desc"
    limit: Annotated[int, Meta(ge=1, le=100)] = 20


def place_of_id(cursor: str) -> str:
    """An id sorts by age, so it serves as a cursor even after its object is deleted."""
    if not is_own_id(cursor):
        raise not_found("cursor", cursor)
    return cursor


async def page_reply(
    items: Sequence[T],
    paging: Paging,
    place: Callable[[T], str],
    shown: Callable[[T], dict[str, Any]],
    place_of_cursor: Callable[[str], str] = place_of_id,
    names_next_page: bool = False,
) -> Response:
    """`items` are in the order of their places, the oldest first."""
    ascends = paging.order == "asc"
    older, newer = (paging.after, paging.before) if ascends else (paging.before, paging.after)
    start = 0 if older is None else bisect_right(items, place_of_cursor(older), key=place)
    end = len(items) if newer is None else bisect_left(items, place_of_cursor(newer), key=place)
    between = items[start:end] if ascends else items[start:end][::-1]
    goes_back = paging.before is not None and paging.after is None
    page = between[-paging.limit :] if goes_back else between[: paging.limit]

    def written() -> Response:
        last_id, has_more = shown(page[-1])["id"] if page else None, len(between) > len(page)
        return json_reply(
            {
                "object": "list",
                "data": [Raw(msgspec.json.encode(shown(each))) for each in page],
                "first_id": shown(page[0])["id"] if page else None,
                "last_id": last_id,
                "has_more": has_more,
            }
            | ({"next_page": last_id if has_more else None} if names_next_page else {})
        )

    return written() if len(page) <= _WRITTEN_IN_PLACE else await asyncio.to_thread(written)
