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
    data: object
    if source is None or isinstance(source, Mapping):
        data, folder = source, Path.cwd()
    else:
        from warmgate.core.config.yaml_file import read_yaml

        data, folder = read_yaml(Path(source)), Path(source).absolute().parent
    try:
        config: Config = Converter(environ, folder).convert({} if data is None else data, Config)
    except BadValueError as error:
        raise SetupError(f"{source_name(source)}: {error}") from None
    return config
