"""`warmgate schema`."""

import json
from argparse import ArgumentParser, Namespace

from warmgate.cli.arguments import add_command
from warmgate.core.config.json_schema import config_schema


def add_arguments(parser: ArgumentParser) -> None:
    subjects = parser.add_subparsers(dest="subject", required=True, metavar="SUBJECT")
    config = add_command(subjects, "config", "the JSON Schema of warmgate.yaml, for editors")
    config.set_defaults(document=config_schema)
    openapi = add_command(subjects, "openapi", "the OpenAPI document of the admin routes")
    openapi.set_defaults(document=_openapi)


def _openapi() -> object:
    from warmgate.api.openapi.document import openapi_document  # it imports most of the gateway

    return openapi_document()


def run(arguments: Namespace) -> int:
    print(json.dumps(arguments.document(), indent=2))
    return 0
