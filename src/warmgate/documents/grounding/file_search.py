"""The `file_search` tool, which the gateway runs itself for its own stores."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from warmgate.core.errors import ApiError
from warmgate.dialects.translation.requests.raw_objects import (
    Members,
    all_elements,
    elements,
    encoded,
    members,
    text,
)
from warmgate.documents.library import is_own_id

OWN_CALL = "fs_wg"
RESULTS = "file_search_call.results"
MAX_STORES = 32


class _Ranking(Struct):
    ranker: str | None = None
    score_threshold: Annotated[float, Meta(ge=0, le=1)] | None = None


class FileSearch(Struct):
    vector_store_ids: Annotated[list[str], Meta(max_length=MAX_STORES)] = []
    max_num_results: Annotated[int, Meta(ge=1, le=50)] | None = None
    filters: dict[str, Any] | None = None
    ranking_options: _Ranking | None = None

    @property
    def min_score(self) -> float:
        return (self.ranking_options and self.ranking_options.score_threshold) or 0.0

    @property
    def reranks(self) -> bool:
        return self.ranking_options is None or self.ranking_options.ranker != "none"


def take_file_search(fields: Members) -> FileSearch | None:
    """Takes the gateway's stores out of a request's tools. A provider's stay. Raises ApiError."""
    search = _take_first(fields)
    if search is not None and _take_first(fields) is not None:
        message = "Name all of this gateway's vector stores in one `file_search` tool."
        raise ApiError(400, "invalid_value", message, param="tools")
    return search


def _take_first(fields: Members) -> FileSearch | None:
    tools = all_elements(fields.get("tools"), "tools")
    for at, tool in enumerate(map(members, tools)):
        if text(tool.get("type")) != "file_search":
            continue
        options = members(tool.get("file_search")) or tool  # Chat nests a tool's options under its type
        stores = [text(each) or "" for each in elements(options.get("vector_store_ids"))]
        if not any(map(is_own_id, stores)):
            continue
        search = _read(options, at)
        search.vector_store_ids = list(dict.fromkeys(filter(is_own_id, stores)))
        if foreign := [store for store in stores if not is_own_id(store)]:
            options["vector_store_ids"] = encoded(foreign)
            tools[at] = encoded(tool if options is tool else tool | {"file_search": encoded(options)})
        else:
            del tools[at]
        is_barred = text(fields.get("tool_choice")) == "none"
        fields["tools"] = encoded(tools)
        if not foreign:
            _drop_traces(fields, bool(tools))
        return FileSearch() if is_barred else search
    return None


def _read(options: Members, at: int) -> FileSearch:
    try:
        return msgspec.json.decode(encoded(options), type=FileSearch)
    except msgspec.ValidationError as error:
        raise ApiError(400, "invalid_type", f"`tools[{at}]` is not valid: {error}.", param="tools") from None


def _drop_traces(fields: Members, has_other_tools: bool) -> None:
    """The search has been made, so a demand for a call is met."""
    choice = fields.get("tool_choice")
    if text(choice) == "required" or text(members(choice).get("type")) == "file_search":
        del fields["tool_choice"]
    if not has_other_tools:
        for name in ("tools", "tool_choice", "parallel_tool_calls", "max_tool_calls"):
            fields.pop(name, None)
    if "include" in fields:
        if others := [each for each in elements(fields["include"]) if text(each) != RESULTS]:
            fields["include"] = encoded(others)
        else:
            del fields["include"]
