"""From a file or a mapping to a `Config`."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from warmgate.core.config.conversion import BadValueError, Converter
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError

ConfigSource = str | PathLike[str] | Mapping[str, object] | None


def source_name(source: ConfigSource) -> str:
    return "configuration" if source is None or isinstance(source, Mapping) else str(source)


def load_config(source: ConfigSource, environ: Mapping[str, str]) -> Config:
    return config_of(read_source(source), source, environ)


def read_source(source: ConfigSource) -> object:
    """What it holds, with its variables still in it."""
    if source is None or isinstance(source, Mapping):
        return source
    from warmgate.core.config.yaml_file import read_yaml

    return read_yaml(Path(source))


def config_of(data: object, source: ConfigSource, environ: Mapping[str, str]) -> Config:
    """`data` was read from `source`."""
    folder = Path.cwd() if source is None or isinstance(source, Mapping) else Path(source).absolute().parent
    try:
        config: Config = Converter(environ, folder).convert({} if data is None else data, Config)
    except BadValueError as error:
        raise SetupError(f"{source_name(source)}: {error}") from None
    return config
