"""The command line. Each command's module is imported only when it runs."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from warmgate.cli.arguments import add_admin_connection, add_command, add_connection, add_location
from warmgate.cli.statuses import INTERRUPTED, READER_LEFT
from warmgate.core.errors import SetupError

_APIS = ("chat", "responses", "messages", "embeddings")
_PLAIN_STRATEGIES = ("structure", "sentence", "recursive", "window")
# Their modules add their own arguments.
_SELF_DESCRIBED = (
    ("keys", "create, list, rotate or revoke callers' keys"),
    ("usage", "report tokens and cost by tenant, model and day"),
    ("audit", "verify the audit log"),
    ("migrate", "move a single node's data into a cluster's PostgreSQL"),
    ("doctor", "say where a running gateway's time goes, and what to change"),
    ("profile", "take a flame graph of a running gateway"),
    ("bench", "load any OpenAI-compatible endpoint at fixed rates"),
    ("replay", "predict what the cache would save on a log of requests"),
    ("import", "convert another gateway's configuration"),
    ("schema", "print the configuration's JSON Schema, or the admin routes' OpenAPI"),
)


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    words = sys.argv[1:] if argv is None else argv
    try:
        return _run(words)
    except SetupError as error:
        print(f"warmgate: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # the reader has had enough, as `head` does
        with open(os.devnull, "wb") as nowhere:  # or the flush at exit would fail too
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        return READER_LEFT


def _run(words: Sequence[str]) -> int:
    try:
        parser = build_parser(words[0] if words else None)
        if not words:
            parser.exit(2, parser.format_help())
        arguments = parser.parse_args(words)
        return int(import_module(_module_of(arguments.command)).run(arguments))
    finally:
        if sys.stdout is not None:
            sys.stdout.flush()


def _module_of(command: str) -> str:
    return f"warmgate.cli.{'importing' if command == 'import' else command}"


def build_parser(chosen: str | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="warmgate", description="A fast caching gateway for language models."
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    _add_serve_flags(add_command(commands, "serve", "run the gateway"))
    _add_ask_flags(add_command(commands, "ask", "put a question to a running gateway"))

    init = add_command(commands, "init", "write a configuration to start from")
    init.add_argument("file", nargs="?", type=Path, help="default: warmgate.yaml")
    init.add_argument("--force", action="store_true", help="replace an existing file")

    check = add_command(commands, "check", "check a configuration, and show what it serves")
    check.add_argument("file", nargs="?", type=Path, help="the same as --config")
    add_location(check)
    check.add_argument("--connect", action="store_true", help="also ask each upstream for its list of models")
    _add_cache_commands(add_command(commands, "cache", "look at or change a running gateway's cache"))
    _add_route_commands(add_command(commands, "route", "see where requests go, and why"))
    _add_docs_commands(add_command(commands, "docs", "add, list, search and remove documents"))
    add_admin_connection(add_command(commands, "reload", "have a running gateway read its configuration"))
    for name, summary in _SELF_DESCRIBED:
        command = add_command(commands, name, summary)
        if name == chosen:
            import_module(_module_of(name)).add_arguments(command)
    return parser


def _add_serve_flags(serve: argparse.ArgumentParser) -> None:
    add_location(serve)
    serve.add_argument("--host", help="the address to listen on (default 127.0.0.1)")
    serve.add_argument("--port", type=int, help="the port (default 4141; 0 takes a free one)")
    serve.add_argument(
        "--workers",
        type=int,
        default=1,
        metavar="N",
        help="the number of processes; more than 1 needs `cluster.valkey`",
    )
    serve.add_argument(
        "--log-format", choices=("text", "json"), help="default: $WARMGATE_LOG_FORMAT, or text"
    )
    serve.add_argument(
        "--allow-open", action="store_true", help="serve other machines although there are no keys"
    )


def _add_ask_flags(ask: argparse.ArgumentParser) -> None:
    ask.add_argument("question", nargs="+", help="the question, or - to read it from standard input")
    add_connection(ask)
    ask.add_argument("--model", "-m", help="default: the first model that the gateway lists")
    ask.add_argument("--key", help="default: $WARMGATE_KEY, or the configuration's first key")
    ask.add_argument("--fresh", action="store_true", help="do not take the answer from the cache")
    ask.add_argument("--max-tokens", type=int, metavar="N", help="the longest answer")
    ask.add_argument(
        "--file",
        "-f",
        type=Path,
        action="append",
        default=[],
        help="a document to answer from; may be repeated",
    )
    ask.add_argument(
        "--schema", type=Path, metavar="FILE", help="a JSON schema that the answer must fit, or a named one"
    )
    ask.add_argument(
        "--live", action="store_true", help="with --schema: show the JSON as it comes, with no retry"
    )


def _add_docs_commands(docs: argparse.ArgumentParser) -> None:
    actions = docs.add_subparsers(dest="action", required=True, metavar="ACTION")
    add = add_command(actions, "add", "put files and folders in a store, or bring them up to date")
    listing = add_command(actions, "list", "list the stores, or with --store the files in one")
    search = add_command(actions, "search", "show the passages that best match a query")
    remove = add_command(actions, "remove", "remove files from a store, and erase them")
    chunks = add_command(actions, "chunks", "show how a file is cut; needs no gateway")
    for action in (add, listing, search, remove):
        add_connection(action)
        action.add_argument("--key", help="default: $WARMGATE_KEY, or the configuration's first key")
        unnamed = "" if action is listing else " (default: default)"
        action.add_argument("--store", "-s", metavar="NAME", help=f"a store's name or id{unnamed}")
    for action, kinds in ((add, (*_PLAIN_STRATEGIES, "similarity")), (chunks, _PLAIN_STRATEGIES)):
        action.add_argument("--strategy", choices=kinds, help="how to cut (default: structure)")
        action.add_argument("--size", type=int, metavar="TOKENS", help="the most in a chunk")
        action.add_argument("--overlap", type=int, metavar="TOKENS", help="shared with the chunk before")
    for action in (listing, search, chunks):
        action.add_argument("--json", action="store_true", help="print JSON")
    add.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file or a folder")
    add.add_argument("--attribute", action="append", default=[], metavar="KEY=VALUE", help="to filter by")
    search.add_argument("query", nargs="+", help="the words to look for")
    search.add_argument("--limit", type=int, default=5, metavar="N", help="default 5")
    search.add_argument("--filter", action="append", default=[], metavar="KEY=VALUE", help="an attribute")
    remove.add_argument("names", nargs="*", metavar="NAME", help="a file, a folder or an id, as listed")
    remove.add_argument("--all", action="store_true", help="every file, and the store itself")
    chunks.add_argument("file", type=Path, metavar="FILE", help="a document")
    chunks.add_argument("--full", action="store_true", help="show each chunk's whole text")


def _add_route_commands(route: argparse.ArgumentParser) -> None:
    actions = route.add_subparsers(dest="action", required=True, metavar="ACTION")
    explain = add_command(actions, "explain", "show why a request goes where it does, without sending it")
    status = add_command(actions, "status", "show each target's state, and each canary's")
    rollback = add_command(actions, "rollback", "stop a model's canary")
    resume = add_command(actions, "resume", "give a canary that was rolled back its share again")
    weight = add_command(actions, "weight", "give a model's target another weight")
    for action in (explain, status, rollback, resume, weight):
        add_admin_connection(action)
        action.add_argument("--json", action="store_true", help="print the gateway's own reply")
    for action in (rollback, resume, weight):
        action.add_argument("model", help="its name under `models`")
    weight.add_argument("upstream", help="the target's upstream")
    weight.add_argument("weight", help="a number, 0 to drain it, or `reset` for the configured one")
    explain.add_argument("text", nargs="*", help="the user's message")
    explain.add_argument("--model", "-m", help="the name that the caller sends")
    explain.add_argument("--file", type=Path, metavar="FILE.json", help="a whole request's body")
    explain.add_argument("--api", choices=_APIS, default="chat", help="default: chat")
    explain.add_argument("--tenant", help="default: the first by name")
    explain.add_argument("--session", help="as in the header x-warmgate-session")


def _add_cache_commands(cache: argparse.ArgumentParser) -> None:
    actions = cache.add_subparsers(dest="action", required=True, metavar="ACTION")
    stats = add_command(actions, "stats", "show the cache's size, and where its memory is")
    listing = add_command(actions, "list", "list entries")
    purge = add_command(actions, "purge", "remove entries, from memory and disk")
    pin = add_command(actions, "pin", "keep entries from being evicted")
    warm = add_command(actions, "warm", "make the requests in a file, so that their answers are cached")
    for action in (stats, listing, purge, pin, warm):
        add_admin_connection(action)
    for action in (stats, listing, purge, pin):
        action.add_argument("--tenant", help="a name, in which * stands for any text")
        action.add_argument("--model", help="a name, in which * stands for any text")
        action.add_argument(
            "--prefix", help="a JSON list of opening messages, or a prefix that `stats` shows"
        )
        action.add_argument("--key", help="as in the header x-warmgate-cache-key")
        action.add_argument("--json", action="store_true", help="print the gateway's own reply")
    for action in (purge, pin):
        action.add_argument("--all", action="store_true", help="every entry")
    listing.add_argument("--limit", type=int, default=100, metavar="N", help="default 100")
    pin.add_argument("--undo", action="store_true", help="unpin")
    warm.add_argument("file", type=Path, metavar="FILE.jsonl", help="one request's body a line")
    warm.add_argument("--api", choices=_APIS, help="default: chat")
    warm.add_argument("--tenant", help="whose cache to fill, if there are several")
    warm.add_argument(
        "--header", "-H", action="append", default=[], metavar="'NAME: VALUE'", help="as your client sends"
    )
    warm.add_argument("--parallel", type=int, default=4, metavar="N", help="requests at once (default 4)")
    _add_similar_commands(
        add_command(
            actions, "similar", "show what similar questions have saved, and how often they were wrong"
        ),
        add_command(actions, "evaluate", "score every tier on your own pairs of questions; needs no gateway"),
    )


def _add_similar_commands(similar: argparse.ArgumentParser, evaluate: argparse.ArgumentParser) -> None:
    add_admin_connection(similar)
    similar.add_argument("--recent", type=int, default=0, metavar="N", help="also list the last N matches")
    similar.add_argument("--json", action="store_true", help="print the gateway's own reply")
    evaluate.add_argument("file", type=Path, metavar="PAIRS", help="JSONL or CSV, with a, b and same")
    add_location(evaluate)
    evaluate.add_argument("--model", "-m", help="use this model's threshold and limits")
    evaluate.add_argument("--plot", type=Path, metavar="FILE.svg", help="also draw the plot in a file")
    evaluate.add_argument("--json", action="store_true", help="print the figures as JSON")


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"warmgate {version('warmgate')}")
        parser.exit()
