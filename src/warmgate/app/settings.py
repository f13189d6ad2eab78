"""A configuration that is complete and has been checked as a whole."""

from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec.structs import replace

from warmgate.access.tenants import stored_keys_of
from warmgate.app.access_settings import check_exposure, check_keys, check_quotas
from warmgate.app.file_watch import WatchedFile
from warmgate.app.similar_settings import check_similar, with_embedder
from warmgate.app.structured_settings import check_structured
from warmgate.core.config.conversion import BadValueError
from warmgate.core.config.loading import ConfigSource, config_of, read_source, source_name
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError
from warmgate.routing.completion import complete
from warmgate.stores.key_store import StoredKey

# What is set up once, by section.
_FIXED = (
    ("", ("listen", "tls", "data_dir", "cluster")),
    ("http", ("http2", "http3")),
    ("limits", ("body", "body_memory")),
    ("cache", ("memory", "max_entry", "policy", "slab_growth", "compress", "prune_idle")),
    ("cache", ("persist", "disk", "checkpoint", "prewarm")),
    ("documents", ("workers", "worker_time", "worker_memory")),
    ("documents", ("reranker", "reranker_languages", "reranker_deadline")),
)


def settle(
    config: Config,
    source: ConfigSource,
    environ: Mapping[str, str],
    keys_of: Callable[[Config], list[StoredKey]] = stored_keys_of,
) -> Config:
    try:
        check_keys(config)
        stored = keys_of(config)
        check_exposure(config, stored)
        config = with_embedder(complete(config, environ))
        check_similar(config)
        check_structured(config, stored)
        check_quotas(config, stored)
        return config
    except BadValueError as error:
        raise SetupError(str(error) if source is None else f"{source_name(source)}: {error}") from None


class Origin:
    """Where a gateway's configuration comes from."""

    def __init__(
        self,
        source: ConfigSource,
        environ: Mapping[str, str],
        with_flags: Callable[[Config], Config] = lambda config: config,
        worker: int | None = None,
    ) -> None:
        self.source, self.environ, self.with_flags = source, environ, with_flags
        self.worker = worker  # this process's number, under a supervisor
        self.file = None if source is None or isinstance(source, Mapping) else WatchedFile(Path(source))
        self._given_at_start: list[str] = []
        self._stored: list[StoredKey] = []

    def read(self) -> Config:
        config = self._load()
        self._given_at_start = [name for name in ("upstreams", "models") if getattr(config, name)]
        return settle(self.with_flags(config), self.source, self.environ, self._read_keys)

    def read_again(self, running: Config) -> tuple[Config, list[str]]:
        """With the keys that only a restart can change, which keep their values. Raises SetupError."""
        config, name = self._load(), source_name(self.source)
        # A file that is caught half written must not open the gateway, or turn it to the default models.
        if self.file is not None and config == Config():
            raise SetupError(f"{name}: it sets nothing; to run on the defaults, restart")
        for section in self._given_at_start + [name for name in ("keys", "jwt") if getattr(running, name)]:
            if not getattr(config, section):
                raise SetupError(f"{name}: it has no `{section}`; to run without that section, restart")
        config, changed = _with_fixed_keys(self.with_flags(config), running)
        return settle(config, self.source, self.environ, self._latest_keys), changed

    def content(self) -> object:
        """The settings as they are written now."""
        if self.file is not None:
            self.file.note_reading()
        return read_source(self.source)

    def _read_keys(self, config: Config) -> list[StoredKey]:
        self._stored = stored_keys_of(config)
        return self._stored

    def _latest_keys(self, config: Config) -> list[StoredKey]:
        """A configured key must be removable while PostgreSQL is down."""
        try:
            return self._read_keys(config)
        except SetupError:
            if config.cluster is None or config.cluster.postgres is None:
                raise
            return self._stored

    def _load(self) -> Config:
        return config_of(self.content(), self.source, self.environ)


def _with_fixed_keys(config: Config, running: Config) -> tuple[Config, list[str]]:
    changed = []
    for section, keys in _FIXED:
        new, old = (getattr(each, section) if section else each for each in (config, running))
        changed += [f"{section}.{key}".lstrip(".") for key in keys if getattr(new, key) != getattr(old, key)]
        kept = replace(new, **{key: getattr(old, key) for key in keys})
        config = replace(config, **{section: kept}) if section else kept
    return config, changed
