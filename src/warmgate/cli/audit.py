"""`warmgate audit verify`."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

import msgspec

from warmgate.cli.arguments import add_location
from warmgate.cli.options import read_config
from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder
from warmgate.telemetry.audit.chain import FOLDER_NAME, Link, NewerFormatError, files_in
from warmgate.telemetry.audit.head import HEAD_NAME
from warmgate.telemetry.audit.verifying import Findings, verify


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    check = actions.add_parser("verify", help="find records that were changed, removed or reordered")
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
    folder: Path | None = arguments.folder
    if folder is None:
        config = read_config(arguments)
        folder = config.audit.folder or DataFolder(config.data_dir).path / FOLDER_NAME
    if folder.is_file():
        raise SetupError(f"{folder} is a file. The chain spans files, so name the folder that holds it.")
    try:
        if not (folder.exists() and (files_in(folder) or (folder / HEAD_NAME).exists())):
            raise SetupError(f"There is no audit log in {folder}. One is kept with `audit: {{log: true}}`.")
        findings = verify(folder, arguments.expect)
    except OSError as error:
        raise SetupError(f"Cannot read {error.filename or folder}: {error.strerror}.") from None
    except NewerFormatError as error:
        raise SetupError(f"Cannot read the audit log in {folder}: {error}.") from None
    if arguments.json:
        print(msgspec.json.format(msgspec.json.encode(findings).decode()))
    else:
        _print(findings)
    return 1 if findings.problem_count else 0


def _print(findings: Findings) -> None:
    for problem in findings.problems:
        print(problem)
    for note in findings.notes:
        print(f"Note: {note}")
    extent = f"{_counted(findings.records, 'record')} in {_counted(findings.files, 'file')}"
    if findings.problem_count:
        print(f"The chain is broken: {_counted(findings.problem_count, 'problem')} in {extent}.")
    else:
        print(f"The chain is whole: {extent}.")
        if findings.last is not None:
            print(f"Keep this elsewhere, and check it next time: --expect {findings.last}")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _link(text: str) -> Link:
    if (found := re.fullmatch(r"([0-9]{1,18}):([0-9a-f]{64})", text.strip().lower())) is None:
        raise ArgumentTypeError("give a record's number, a colon, and its hash of 64 hexadecimal digits")
    return Link(int(found[1]), found[2])
