"""The configuration that a command's flags point to."""

import os
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace

from warmgate.core.config.loading import load_config
from warmgate.core.config.schema import Config

DEFAULT_FILE = Path("warmgate.yaml")


def config_file(arguments: Namespace) -> Path | None:
    if named := arguments.config or os.environ.get("WARMGATE_CONFIG"):
        return Path(named)
    return DEFAULT_FILE if DEFAULT_FILE.exists() else None


def read_config(arguments: Namespace) -> Config:
    return with_data_dir(arguments, load_config(config_file(arguments), os.environ))


def with_data_dir(arguments: Namespace, config: Config) -> Config:
    return config if arguments.data_dir is None else replace(config, data_dir=arguments.data_dir.absolute())
