"""`warmgate schema`."""

import json
from argparse import ArgumentParser, Namespace

from warmgate.core.config.json_schema import config_schema


def add_arguments(parser: ArgumentParser) -> None:
    subjects = parser.add_subparsers(dest="subject", required=True, metavar="SUBJECT")
    config = subjects.add_parser("config", help="the JSON Schema of warmgate.yaml, for editors")
    config.set_defaults(document=config_schema)


def run(arguments: Namespace) -> int:
    print(json.dumps(arguments.document(), indent=2))
    return 0
