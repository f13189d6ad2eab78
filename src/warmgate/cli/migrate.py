"""`warmgate migrate`."""

import asyncio
from argparse import ArgumentParser, Namespace

from warmgate.cli.arguments import add_location
from warmgate.cli.options import read_config
from warmgate.cli.postgres import PostgresPlace, postgres_of
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder

_LEFT_BEHIND = """
The folder keeps all its data. These stay behind:
  The cache and its similar questions. A cluster's are in Valkey, and fill again with use.
  A generated admin key. Give every node the same `admin_key`."""


def add_arguments(parser: ArgumentParser) -> None:
    add_location(parser)


def run(arguments: Namespace) -> int:
    config = read_config(arguments)
    if (place := postgres_of(config)) is None:
        raise SetupError("There is nowhere to move to: the configuration needs `cluster.postgres`.")
    folder = DataFolder(config.data_dir)
    if not folder.path.is_dir():
        raise SetupError(f"There is no data folder at {folder.path}. Name the node's with --data-dir.")
    with folder.held():
        asyncio.run(_move(config, folder, place))
    print(_LEFT_BEHIND)
    return 0


async def _move(config: Config, folder: DataFolder, place: PostgresPlace) -> None:
    from warmgate.app.migrating import move_all

    print(f"Moving {folder.path} into PostgreSQL, schema {place.schema}.", flush=True)
    async for name, count in move_all(config, folder, *place):
        print(f"  {name}: {f'{count:,} moved' if count else 'nothing new'}", flush=True)
