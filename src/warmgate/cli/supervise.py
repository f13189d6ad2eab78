"""`warmgate serve --workers N`."""

import asyncio
import logging
import os
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path

from warmgate.app.cluster import require_cluster_extra
from warmgate.app.serving import base_url, check_http_versions
from warmgate.app.workers.briefing import SupervisorOrigin
from warmgate.app.workers.supervisor import Plan, Supervisor
from warmgate.cli.arguments import duration_of
from warmgate.cli.banner import banner
from warmgate.cli.logs import logging_to_stderr, note_stopping
from warmgate.cli.signals import Signals
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError
from warmgate.http.shared_port import SharedPort
from warmgate.stores.data_folder import DataFolder

logger = logging.getLogger("warmgate")

_TIMEOUT_VARIABLE = "WARMGATE_WORKER_TIMEOUT"
_LEAST_TIMEOUT = 3


def supervise(file: Path | None, with_flags: Callable[[Config], Config], count: int, logs_json: bool) -> None:
    origin = SupervisorOrigin(file, os.environ, with_flags)
    config = origin.read()
    _check(config, count)
    command = ["-P", "-m", "warmgate.cli.worker", "json" if logs_json else "text"]
    plan, folder = Plan(count, command, _longest_silence(origin.environ)), DataFolder(config.data_dir)
    with (
        logging_to_stderr(logs_json),
        folder.held(),
        closing(SharedPort(config.listen, count, config.http.http3)) as port,
    ):
        url, supervisor = base_url(config, port.address), Supervisor(plan, config, origin, folder, port)

        def announce() -> None:
            folder.write_address(url)
            if logs_json:
                logger.info("Warmgate is ready at %s, with %d workers", url, count)
            else:
                print(banner(config, url, folder).replace("\n", f"\n  Workers   {count}\n", 1), flush=True)

        try:
            asyncio.run(_run_until_signalled(supervisor, announce))
        finally:
            folder.remove_address()


def _check(config: Config, count: int) -> None:
    if config.cluster is None:
        raise SetupError(
            f"--workers {count} needs Valkey or Redis, through which workers share their cache and limits."
            ' Add `cluster: {valkey: "redis://127.0.0.1:6379"}` to the configuration and install'
            " 'warmgate[cluster]', or leave out --workers to run one process."
        )
    require_cluster_extra()
    check_http_versions(config)


def _longest_silence(environ: Mapping[str, str]) -> float:
    seconds = duration_of(_TIMEOUT_VARIABLE, environ.get(_TIMEOUT_VARIABLE) or "30s")
    if seconds < _LEAST_TIMEOUT:
        raise SetupError(f"{_TIMEOUT_VARIABLE} must be at least {_LEAST_TIMEOUT}s.")
    return seconds


async def _run_until_signalled(supervisor: Supervisor, announce: Callable[[], None]) -> None:
    signals = Signals()
    try:
        with suppress(asyncio.CancelledError):
            await supervisor.start()
            announce()
            await signals.reload_until_stopped(supervisor.reloader.try_reload)
            note_stopping(supervisor.reloader.config.timeouts.shutdown)
            await supervisor.stop(is_hurried=False)
    finally:
        signals.ignore_stops()
        await supervisor.stop(is_hurried=True)
        await supervisor.close()
