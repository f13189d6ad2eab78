"""`warmgate audit verify`."""

import asyncio
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

import msgspec

from warmgate.cli.arguments import add_command, add_location
from warmgate.cli.options import read_config
from warmgate.cli.postgres import PostgresPlace, postgres_of
from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.telemetry.audit.chain import FOLDER_NAME, Link, NewerFormatError
from warmgate.telemetry.audit.folder import chains_in, listed_chains
from warmgate.telemetry.audit.verifying import verify
from warmgate.telemetry.audit.walk import Findings


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    check = add_command(actions, "verify", "find records that were changed, removed or reordered")
    check.add_argument("folder", nargs="?", type=Path, help="default: the configuration's")
    add_location(check)
    check.add_argument(
        "--expect",
        type=_link,
        action="append",
        default=[],
        metavar="SEQ:HASH",
        help="a record that must be there, as an earlier run printed it; may be repeated",
    )
    check.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(arguments: Namespace) -> int:
    findings = _findings(arguments)
    if arguments.json:
        print(msgspec.json.format(msgspec.json.encode(findings).decode()))
    else:
        _print(findings)
    return 1 if findings.problem_count else 0


def _findings(arguments: Namespace) -> Findings:
    if arguments.folder is not None:
        return _in_folder(arguments.folder, arguments.expect)
    config = read_config(arguments)
    if (place := postgres_of(config)) is not None:
        return asyncio.run(_in_postgres(place, arguments.expect))
    return _in_folder(config.audit.folder or DataFolder(config.data_dir).path / FOLDER_NAME, arguments.expect)


def _in_folder(folder: Path, anchors: list[Link]) -> Findings:
    if folder.is_file():
        raise SetupError(f"{folder} is a file. The chain spans files, so name the folder that holds it.")
    try:
        if not (chains_in(folder) or listed_chains(folder)):
            raise _no_log_in(folder)
        return verify(folder, anchors)
    except OSError as error:
        raise SetupError(f"Cannot read {error.filename or folder}: {error.strerror}.") from None
    except NewerFormatError as error:
        raise SetupError(f"Cannot read the audit log in {folder}: {error}.") from None


async def _in_postgres(place: PostgresPlace, anchors: list[Link]) -> Findings:
    from warmgate.stores.postgres.audit import PART, STEPS, AuditTables
    from warmgate.stores.postgres.reading import reading
    from warmgate.telemetry.audit.verifying_table import verify_table

    try:
        async with reading(*place, PART, STEPS) as database:
            findings = await verify_table(AuditTables(database), anchors)
    except NewerFormatError as error:
        raise SetupError(f"Cannot read the audit log in PostgreSQL: {error}.") from None
    if not (findings.chains or findings.problem_count):
        raise _no_log_in(f"PostgreSQL's schema {place.schema}")
    return findings


def _no_log_in(place: Path | str) -> SetupError:
    return SetupError(f"There is no audit log in {place}. One is kept with `audit: {{log: true}}`.")


def _print(findings: Findings) -> None:
    for problem in findings.problems:
        print(problem)
    for note in findings.notes:
        print(f"Note: {note}")
    extent = _counted(findings.records, "record")
    if findings.files:
        extent += f" in {_counted(findings.files, 'file')}"
    is_one = len(findings.chains) == 1
    if findings.problem_count:
        problems = _counted(findings.problem_count, "problem")
        print(f"The {'chain' if is_one else 'log'} is broken: {problems} in {extent}.")
        return
    print(f"{'The chain is' if is_one else f'All {len(findings.chains):,} chains are'} whole: {extent}.")
    if links := " ".join(f"--expect {last}" for last in findings.chains.values() if last):
        print(f"Keep this elsewhere, and check it next time: {links}")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _link(text: str) -> Link:
    if (found := re.fullmatch(r"([0-9]{1,18}):([0-9a-f]{64})", text.strip().lower())) is None:
        raise ArgumentTypeError("give a record's number, a colon, and its hash of 64 hexadecimal digits")
    return Link(int(found[1]), found[2])
