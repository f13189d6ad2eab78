"""`warmgate cache`."""

import json
from argparse import Namespace
from typing import Any

from warmgate.cli.client import admin_client, printable
from warmgate.cli.similar import show_similar
from warmgate.cli.tables import print_table
from warmgate.cli.warm import warm
from warmgate.core.errors import SetupError
from warmgate.core.units import format_size


def run(arguments: Namespace) -> int:
    if arguments.action == "evaluate":
        from warmgate.cli.evaluate import evaluate

        return evaluate(arguments)
    client = admin_client(arguments)
    if arguments.action == "similar":
        return show_similar(client, arguments)
    if arguments.action == "warm":
        return warm(client, arguments)
    fields = _selection(arguments)
    if arguments.action in ("purge", "pin") and not (fields or arguments.all):
        raise SetupError(f"Say what to {arguments.action}: --tenant, --model, --prefix, --key or --all.")
    if arguments.action == "list":
        fields["limit"] = arguments.limit
    elif arguments.action == "pin":
        fields["pinned"] = not arguments.undo
    result = client.json("POST", f"/admin/cache/{arguments.action}", fields)
    if arguments.json:
        print(json.dumps(result, ensure_ascii=False, indent=2))
    elif arguments.action == "stats":
        _print_stats(result)
    elif arguments.action == "list":
        _print_entries(result["entries"], arguments.limit)
    else:
        ((done, count),) = result.items()
        print(f"{done.capitalize()} {_entries(count)}.")
    return 0


def _selection(arguments: Namespace) -> dict[str, object]:
    given = {name: getattr(arguments, name) for name in ("tenant", "model", "prefix", "key")}
    if given["prefix"] is not None and given["prefix"].lstrip().startswith("["):
        try:
            given["prefix"] = json.loads(given["prefix"])
        except (ValueError, RecursionError) as error:
            raise SetupError(f"--prefix is not a JSON list of messages: {error}") from None
    return {name: value for name, value in given.items() if value is not None}


def _print_stats(stats: dict[str, Any]) -> None:
    memory, disk, prewarm = stats["memory"], stats["disk"], stats["prewarm"]
    print(
        f"Memory   {_entries(memory['entries'])}, {memory['pinned']:,} pinned,"
        f" in {format_size(memory['used_bytes'])} of {format_size(memory['max_bytes'])}"
        f" (index {format_size(memory['index_bytes'])},"
        f" unused in slabs {format_size(memory['waste_bytes'])},"
        f" saved by compression {format_size(memory['compression_saved_bytes'])})\n"
        f"         {memory['hits']:,} hits, {memory['evictions']:,} evicted,"
        f" {memory['expirations']:,} expired, {memory['pruned']:,} pruned"
    )
    if (shared := stats.get("shared")) is not None:
        print(f"Valkey   {shared['state']}; {shared['hits']:,} hits, {shared['damaged_reads']:,} damaged")
    elif disk is None:
        print("Disk     off")
    elif disk["state"] != "ok":
        print(f"Disk     {disk['state']} {printable(disk['reason'])}")
    else:
        print(
            f"Disk     {_entries(disk['entries'])} in {format_size(disk['bytes'])}"
            f" of {format_size(disk['budget'])}; {disk['hits']:,} hits,"
            f" {disk['dropped_writes']:,} writes dropped, {disk['damaged_reads']:,} damaged"
        )
    if prewarm is not None:
        print(f"Prewarm  {prewarm['calls']:,} calls made; {prewarm['tokens_left']:,} tokens left this hour")
    if stats["largest"]:
        print()
        rows = [
            (
                each["tenant"],
                each["model"],
                each["entries"],
                format_size(each["stored_bytes"]),
                each["prefix"],
            )
            for each in stats["largest"]
        ]
        print_table(("TENANT", "MODEL", "ENTRIES", "SIZE", "PREFIX"), rows)


def _print_entries(entries: list[dict[str, Any]], limit: int) -> None:
    if not entries:
        print("No entry matches.")
        return
    rows = [
        (
            each["key"],
            each["tenant"],
            each["model"],
            format_size(each["bytes"]),
            f"{each['expires_in']} s",
            each["tier"] + ", pinned" * each["pinned"],
        )
        for each in entries
    ]
    print_table(("KEY", "TENANT", "MODEL", "SIZE", "EXPIRES IN", "WHERE"), rows)
    if len(entries) == limit:
        print(f"These are the first {limit}; --limit shows more.")


def _entries(count: int) -> str:
    return f"{count:,} {'entry' if count == 1 else 'entries'}"
