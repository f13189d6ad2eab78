"""Arguments that many commands share."""

import argparse
from pathlib import Path

from warmgate.core.errors import SetupError
from warmgate.core.units import parse_duration


def add_command(
    commands: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, summary: str
) -> argparse.ArgumentParser:
    """The summary is in the list of commands, and opens the command's own help."""
    return commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")


def add_location(parser: argparse.ArgumentParser) -> None:
    config_help = "default: $WARMGATE_CONFIG, or warmgate.yaml if there is one here"
    parser.add_argument("--config", "-c", type=Path, metavar="FILE", help=config_help)
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="default: the user's data folder")


def add_connection(parser: argparse.ArgumentParser) -> None:
    add_location(parser)
    parser.add_argument("--url", help="default: the gateway that runs on the data folder")


def add_admin_connection(parser: argparse.ArgumentParser) -> None:
    add_connection(parser)
    parser.add_argument("--admin-key", help="default: the configuration's, or the one in the data folder")


def duration_of(flag: str, text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise SetupError(f"{flag}: {error}") from None
