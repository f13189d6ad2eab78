"""A configuration that is complete and has been checked as a whole."""

from collections.abc import Mapping

from warmgate.access.gate import check_exposure, check_keys
from warmgate.core.config.conversion import BadValueError
from warmgate.core.config.loading import ConfigSource, source_name
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError
from warmgate.routing.completion import complete


def settle(config: Config, source: ConfigSource, environ: Mapping[str, str]) -> Config:
    try:
        check_keys(config)
        check_exposure(config)
        return complete(config, environ)
    except BadValueError as error:
        raise SetupError(str(error) if source is None else f"{source_name(source)}: {error}") from None
