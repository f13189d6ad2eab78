"""`warmgate keys`. It asks the running gateway or, if there is none, works on the stored keys itself."""

import asyncio
import json
import os
import re
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from typing import Any

from warmgate.access.key_desk import KeyDesk
from warmgate.app.access_settings import check_new_key
from warmgate.app.keys import keys_without_a_gateway
from warmgate.cli.arguments import add_admin_connection, add_command
from warmgate.cli.client import admin_client
from warmgate.cli.options import read_config
from warmgate.cli.tables import print_table
from warmgate.core.clock import Clock
from warmgate.core.config.access import KeyTerms
from warmgate.core.config.schema import Config
from warmgate.core.errors import ApiError, SetupError
from warmgate.dialects.prices import Prices
from warmgate.routing.completion import complete
from warmgate.stores.data_folder import DataFolder

_TERMS = (
    ("name", "NAME", "what the key is for"),
    ("tenant", "NAME", "keys of one tenant share a cache and the tenant's limits; default: one of its own"),
    ("priority", "CLASS", "high, normal or low, in a queue"),
    ("expires", "WHEN", "a date such as 2030-01-31, or a duration such as 30d"),
    ("rpm", "N", "requests a minute"),
    ("tpm", "N", "tokens a minute"),
    ("concurrency", "N", "requests at once"),
    ("budget", "DOLLARS", "US dollars a month, or a day with --budget-per"),
    ("budget_per", "PERIOD", "day or month"),
)
_KEY_ID = re.compile(r"key-[0-9a-f]{16}")


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    create = add_command(actions, "create", "make a key, and show it once")
    for name, metavar, text in _TERMS:
        create.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    models_help = "the models that it may call, separated by commas; a name may end in *"
    create.add_argument("--models", action="append", metavar="NAMES", help=models_help)
    listing = add_command(actions, "list", "show the keys, their limits and their spending")
    rotate = add_command(actions, "rotate", "give a key a new secret, and end the old one")
    revoke = add_command(actions, "revoke", "end a key for good")
    for action in (rotate, revoke):
        action.add_argument("id", help="as `warmgate keys list` shows it")
    for action in (create, listing, rotate, revoke):
        action.add_argument("--json", action="store_true", help="print JSON")
        add_admin_connection(action)


def run(arguments: Namespace) -> int:
    # A secret that is given by mistake must not reach a URL, and from there a log.
    if arguments.action in ("rotate", "revoke") and not _KEY_ID.fullmatch(arguments.id):
        raise SetupError(
            "Give the key's id, such as key-5f0c2a9be1d34c77. `warmgate keys list` shows the ids."
        )
    result = _carry_out(arguments)
    if arguments.json:
        print(json.dumps(result, indent=2))
    elif arguments.action == "list":
        _print_keys(result)
    elif arguments.action == "revoke":
        print(f"The key {result['id']} is revoked.")
    else:
        print(result["key"])
        if sys.stderr.isatty():
            print(f"Its id is {result['id']}. Keep the key now: it is not shown again.", file=sys.stderr)
    return 0


def _carry_out(arguments: Namespace) -> Any:
    if not arguments.url:
        config = read_config(arguments)
        with ExitStack() as holding:
            try:
                holding.enter_context(DataFolder(config.data_dir).held())
            except SetupError:
                if DataFolder(config.data_dir).read_address() is None:
                    raise
            else:
                return asyncio.run(_without_a_gateway(arguments, config))
    client = admin_client(arguments)
    if arguments.action == "list":
        return client.json("GET", "/admin/keys")
    if arguments.action == "create":
        return client.json("POST", "/admin/keys", _terms(arguments))
    return client.json("POST", f"/admin/keys/{arguments.id}/{arguments.action}", {})


async def _without_a_gateway(arguments: Namespace, config: Config) -> object:
    clock = Clock()

    async def check_terms(terms: KeyTerms) -> None:
        if terms.models is not None or terms.budget is not None:
            completed, prices = complete(config, os.environ), Prices(clock.wall)
            prices.configure(completed)
            await check_new_key(completed, prices, terms)

    async with keys_without_a_gateway(config, clock) as (keyring, accounts):
        return await _at_the_desk(arguments, KeyDesk(config, keyring, accounts, check_terms))


async def _at_the_desk(arguments: Namespace, desk: KeyDesk) -> object:
    try:
        if arguments.action == "list":
            return await desk.overview()
        if arguments.action == "create":
            return await desk.create(_terms(arguments))
        return await (desk.rotate if arguments.action == "rotate" else desk.revoke)(arguments.id)
    except ApiError as error:
        raise SetupError(error.message) from None


def _terms(arguments: Namespace) -> dict[str, object]:
    terms = {name: value for name, _, _ in _TERMS if (value := getattr(arguments, name)) is not None}
    if arguments.models is not None:
        terms["models"] = [
            name.strip() for name in re.split("[,，]", ",".join(arguments.models)) if name.strip()
        ]
    return terms


def _print_keys(overview: Any) -> None:
    if not overview["keys"]:
        print("There are no keys. Make one with `warmgate keys create`.")
    else:
        rows = [
            (
                key["id"],
                key["name"] or "-",
                key["tenant"],
                key["hint"] or "configured",
                key["status"],
                *_quota(key),
            )
            for key in overview["keys"]
        ]
        print_table(("ID", "NAME", "TENANT", "KEY", "STATUS", "SPENT", "LIMITS"), rows)
    if overview["tenants"]:
        print()
        print_table(
            ("TENANT", "SPENT", "LIMITS"), [(each["name"], *_quota(each)) for each in overview["tenants"]]
        )


def _quota(quota: Any) -> tuple[str, str]:
    limits = [f"{name} {quota[name]}" for name in ("rpm", "tpm", "concurrency", "expires") if quota[name]]
    if quota["models"] is not None:
        limits.append(f"models {','.join(quota['models']) or 'none'}")
    spent = "-"
    if quota["budget"] is not None:
        spent = f"${quota['spent']:.4f} of ${quota['budget']:g} a {quota['budget_per']}"
    return spent, "; ".join(limits) or "-"
