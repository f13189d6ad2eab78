"""`warmgate docs`."""

import json
import textwrap
from argparse import Namespace
from collections.abc import Sequence

from warmgate.cli.client import printable
from warmgate.cli.docs_add import add
from warmgate.cli.docs_files import one_line, read_pairs
from warmgate.cli.docs_stores import DEFAULT_STORE, Json, Stores, connect
from warmgate.cli.tables import print_table
from warmgate.core.errors import SetupError
from warmgate.core.units import format_size

MOST_RESULTS = 50


def run(arguments: Namespace) -> int:
    if arguments.action == "chunks":
        from warmgate.cli.docs_chunks import show_chunks

        return show_chunks(arguments)
    action = {"add": add, "list": _list, "search": _search, "remove": _remove}[arguments.action]
    return action(connect(arguments), arguments)


def _list(stores: Stores, arguments: Namespace) -> int:
    found = stores.listed() if arguments.store is None else stores.files(stores.named(arguments.store))
    if arguments.json:
        print(json.dumps(found))
    elif not found:
        print("Nothing is there yet. Add files with `warmgate docs add`.")
    elif arguments.store is None:
        print_table(("ID", "STATUS", "FILES", "FAILED", "INDEX", "STORE"), list(map(_store_row, found)))
    else:
        print_table(("ID", "STATUS", "CHUNKS", "VECTORS", "FILE"), list(map(_file_row, found)))
    return 0


def _store_row(store: Json) -> Sequence[object]:
    counts, size = store["file_counts"], format_size(store["usage_bytes"])
    return store["id"], store["status"], counts["total"], counts["failed"], size, store["name"]


def _file_row(file: Json) -> Sequence[object]:
    cause = f": {file['last_error']['message']}" if file["last_error"] else ""
    return file["id"], file["status"], file["chunks"], file["vectors"], file["filename"] + cause


def _search(stores: Stores, arguments: Namespace) -> int:
    if not 1 <= arguments.limit <= MOST_RESULTS:
        raise SetupError(f"--limit must be from 1 to {MOST_RESULTS}.")
    body: Json = {"query": " ".join(arguments.query), "max_num_results": arguments.limit}
    if wanted := read_pairs(arguments.filter):
        terms = [{"type": "eq", "key": key, "value": value} for key, value in wanted.items()]
        body["filters"] = {"type": "and", "filters": terms}
    page = stores.search(stores.named(arguments.store or DEFAULT_STORE), body)
    if arguments.json:
        print(json.dumps(page))
    else:
        shown = (_result(number, each) for number, each in enumerate(page["data"], 1))
        print("\n\n".join(shown) or "Nothing was found.")
    return 0


def _result(number: int, result: Json) -> str:
    places = result["filename"], result["page"] and f"page {result['page']}", " > ".join(result["headings"])
    head = f"{number}. {', '.join(filter(None, places))} (score {result['score']:.2f})"
    text = "\n".join(filter(None, (result["table_header"], result["content"][0]["text"])))
    return f"{one_line(head)}\n{textwrap.indent(printable(text), '   ')}"


def _remove(stores: Stores, arguments: Namespace) -> int:
    if bool(arguments.names) == arguments.all:
        raise SetupError("Name the files to remove, or pass --all for the whole store.")
    store = stores.named(DEFAULT_STORE if arguments.store is None else arguments.store)
    files = stores.files(store)
    # Every name is checked first, so that a mistake in one removes nothing.
    chosen = {each["id"]: each for name in arguments.names for each in _called(name, files)}
    for file in files if arguments.all else chosen.values():
        is_erased = stores.discard(store, file)
        print(one_line(f"removed {file['filename']}{'' if is_erased else ', which another store keeps'}"))
    if arguments.all:
        stores.delete(store)
        print(one_line(f"Removed the store {arguments.store or DEFAULT_STORE}."))
    return 0


def _called(name: str, files: Sequence[Json]) -> list[Json]:
    wanted = one_line(name).removeprefix("./").rstrip("/")
    same = [each for each in files if wanted in (each["id"], one_line(each["filename"]))]
    if len(same) > 1:
        ids = ", ".join(each["id"] for each in same)
        raise SetupError(f"{len(same)} files are called {wanted}. Give an id: {ids}.")
    found = same or [each for each in files if one_line(each["filename"]).startswith(f"{wanted}/")]
    if not (wanted and found):
        raise SetupError(f"The store has no file or folder {wanted}. See `warmgate docs list --store NAME`.")
    return found
