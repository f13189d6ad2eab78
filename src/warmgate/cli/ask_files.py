"""`warmgate ask --file`: the files that go with a question, and the sources of its answer."""

import base64
import mimetypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from warmgate.cli.client import printable
from warmgate.core.errors import SetupError
from warmgate.core.units import MB, format_size

Json = dict[str, Any]

# In base64 this just fits the gateway's default limit on a request.
_LARGEST_FILE = 23 * MB
_SOURCES_SHOWN = 8


def with_files(api: str, paths: Sequence[Path], question: str) -> str | list[Json]:
    if not paths:
        return question
    kind = "input_text" if api == "responses" else "text"
    return [*(_part(api, path) for path in paths), {"type": kind, "text": question}]


def citations_in(event: Json) -> list[Json]:
    delta = event.get("delta") or (event.get("choices") or [{}])[0].get("delta")
    inner = delta if isinstance(delta, dict) else {}
    found = [*(inner.get("annotations") or ()), inner.get("citation"), event.get("annotation")]
    return [each for each in found if isinstance(each, dict) and "passage" in each]


def print_sources(citations: Sequence[Json]) -> None:
    for line in list(dict.fromkeys(map(_described, citations)))[:_SOURCES_SHOWN]:
        print(" ".join(printable(line).split()))


def _part(api: str, path: Path) -> Json:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}") from None
    if len(content) > _LARGEST_FILE:
        raise SetupError(f"{path} is over {format_size(_LARGEST_FILE)}. Add it with `warmgate docs add`.")
    data = base64.b64encode(content).decode()
    media_type = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    if api == "messages":
        source = {"type": "base64", "media_type": media_type, "data": data}
        return {"type": "document", "title": path.name, "source": source}
    named = {"filename": path.name, "file_data": f"data:{media_type};base64,{data}"}
    return {"type": "input_file", **named} if api == "responses" else {"type": "file", "file": named}


def _described(citation: Json) -> str:
    mark = "-" if citation["passage"] is None else f"[{citation['passage']}]"
    name = citation.get("filename") or citation.get("document_title")
    places = filter(None, (citation["page"] and f"page {citation['page']}", citation["heading"]))
    return f"{mark} {name}, " + (
        ", ".join(places) or f"characters {citation['start']:,} to {citation['end']:,}"
    )
