"""`warmgate usage`."""

import asyncio
import csv
import io
import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from datetime import date
from typing import Any
from urllib.parse import urlencode

import msgspec

from warmgate.cli.arguments import add_admin_connection
from warmgate.cli.client import NoGatewayError, admin_client, printable
from warmgate.cli.options import read_config
from warmgate.cli.postgres import PostgresPlace, postgres_of
from warmgate.cli.tables import print_table
from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.stores.usage import COLUMNS, UsageError
from warmgate.stores.usage_store import FILE_NAME, LocalUsage
from warmgate.telemetry.usage_report import UsageQuery, usage_report

_HEADS = ("REQUESTS", "HITS", "FAILED", "TOKENS IN", "TOKENS OUT", "COST", "SAVED TOKENS", "SAVED")
# A spreadsheet runs a cell that begins with one of these, or with its full-width form.
_FORMULA_SIGNS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def add_arguments(parser: ArgumentParser) -> None:
    add_admin_connection(parser)
    parser.add_argument("--by", help="any of day, tenant, key and model (default: day,tenant,model)")
    parser.add_argument("--since", type=_day, metavar="YYYY-MM-DD", help="the first day, in UTC")
    parser.add_argument("--until", type=_day, metavar="YYYY-MM-DD", help="the last day, in UTC")
    for name in ("tenant", "key", "model"):
        parser.add_argument(f"--{name}", help="a name, in which * stands for any text")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--format", choices=("table", "json", "csv"), help="default: table")
    for name in ("json", "csv"):
        form.add_argument(
            f"--{name}", dest="format", action="store_const", const=name, help=f"the same as --format {name}"
        )


def run(arguments: Namespace) -> int:
    given = {name: getattr(arguments, name) for name in UsageQuery.__struct_fields__}
    report = _report(arguments, {name: value for name, value in given.items() if value is not None})
    if arguments.format == "json":
        print(json.dumps(report, indent=2))
    elif arguments.format == "csv":
        _print_csv(report)
    else:
        _print_table(report)
    if report.get("is_behind"):
        print("The gateway cannot write its totals, so the latest calls are left out.", file=sys.stderr)
    return 0


def _report(arguments: Namespace, fields: dict[str, Any]) -> Any:
    """From the gateway, which has the last few seconds too; or from its storage, if it is not running."""
    path = f"/admin/usage?{urlencode(fields, errors='replace')}"
    if arguments.url:
        return admin_client(arguments).json("GET", path)
    config = read_config(arguments)
    folder = DataFolder(config.data_dir)
    if folder.read_address():
        with suppress(NoGatewayError):
            return admin_client(arguments).json("GET", path)
    place = postgres_of(config)
    try:
        query = msgspec.convert(fields, UsageQuery)
        return asyncio.run(_from_postgres(place, query) if place else _from_file(folder, query))
    except ValueError as error:
        raise SetupError(f"Cannot report on usage: {error}.") from None
    except UsageError as error:
        raise SetupError(
            f"Cannot read {'the totals' if place else folder.path / FILE_NAME}: {error}."
        ) from None


async def _from_file(folder: DataFolder, query: UsageQuery) -> dict[str, Any]:
    if not (file := folder.path / FILE_NAME).exists():
        raise SetupError(
            f"No usage is on record in {folder.path}. Pass the gateway's --config or --data-dir."
        )
    storage = LocalUsage(lambda: file)
    try:
        return await usage_report(storage, query)
    finally:
        await storage.close()


async def _from_postgres(place: PostgresPlace, query: UsageQuery) -> dict[str, Any]:
    from warmgate.stores.postgres.reading import reading
    from warmgate.stores.postgres.usage import PART, STEPS, SharedUsage

    async with reading(*place, PART, STEPS) as database:
        return await usage_report(SharedUsage(database, node=""), query)


def _print_table(report: dict[str, Any]) -> None:
    by, total = report["by"], report["total"]
    if not report["rows"]:
        print("No calls are on record for this selection.")
        return
    rows = [[*(row[name] or "-" for name in by), *_figures(row)] for row in report["rows"]]
    print_table([*map(str.upper, by), *_HEADS], [*rows, ["total", *[""] * (len(by) - 1), *_figures(total)]])
    if total["unpriced"]:
        print(f"\n+ Calls with no price, and so not in the cost: {total['unpriced']:,}. See `prices`.")
    if total["estimated"]:
        print(f"\nCalls whose tokens are estimated: {total['estimated']:,}.")


def _figures(row: dict[str, Any]) -> list[str]:
    counts = (f"{row[name]:,}" for name in ("requests", "hits", "failed", "input_tokens", "output_tokens"))
    cost = f"${row['cost']:,.4f}{'+' * bool(row['unpriced'])}"
    return [*counts, cost, f"{row['saved_tokens']:,}", f"${row['saved_cost']:,.4f}"]


def _print_csv(report: dict[str, Any]) -> None:
    columns = [*report["by"], *COLUMNS]
    rows = [columns, *([spreadsheet_cell(row[name]) for name in columns] for row in report["rows"])]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    # Without the mark, Excel reads Chinese names in the system's own encoding.
    sys.stdout.buffer.write(text.getvalue().encode("utf-8" if text.getvalue().isascii() else "utf-8-sig"))


def spreadsheet_cell(value: str | float) -> str:
    if not isinstance(value, str):
        return f"{value:.9f}".rstrip("0").rstrip(".")
    # Where the list separator is a semicolon, what follows one is a cell too.
    parts = " ".join(printable(value).split()).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(_FORMULA_SIGNS) else part for part in parts)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a day such as 2026-01-31") from None
