"""`warmgate serve`."""

import asyncio
import logging
import os
from argparse import Namespace
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from warmgate.app.serving import serve
from warmgate.app.settings import Origin
from warmgate.cli.banner import banner
from warmgate.cli.heap import returning_freed_memory
from warmgate.cli.logs import logging_to_stderr, note_stopping, wants_json_logs
from warmgate.cli.options import config_file, with_data_dir
from warmgate.cli.process import loop_factory, raise_open_file_limit, settle_interpreter
from warmgate.cli.signals import Signals
from warmgate.core.addresses import Address
from warmgate.core.clock import Clock
from warmgate.core.config.schema import Config
from warmgate.core.errors import SetupError

logger = logging.getLogger("warmgate")

MAX_WORKERS = 64


def run(arguments: Namespace) -> int:
    if not 1 <= arguments.workers <= MAX_WORKERS:
        raise SetupError(f"--workers must be from 1 to {MAX_WORKERS}.")
    if arguments.port is not None and not 0 <= arguments.port <= 65535:
        raise SetupError("--port must be from 0 to 65535.")
    as_json = wants_json_logs(arguments.log_format, os.environ)
    file, with_flags = config_file(arguments), partial(_with_flags, arguments)
    raise_open_file_limit()
    if arguments.workers > 1:
        from warmgate.cli.supervise import supervise

        supervise(file, with_flags, arguments.workers, as_json)
        return 0
    origin = Origin(file, os.environ, with_flags)
    config = origin.read()
    with (
        returning_freed_memory(),
        logging_to_stderr(as_json),
        asyncio.Runner(loop_factory=loop_factory()) as runner,
        suppress(asyncio.CancelledError),
    ):
        runner.run(_serve_until_signalled(config, origin, as_json))
    return 0


def _with_flags(arguments: Namespace, config: Config) -> Config:
    host = (arguments.host or config.listen.host).strip("[]")
    listen = Address(host, config.listen.port if arguments.port is None else arguments.port)
    config = replace(config, listen=listen, allow_open=config.allow_open or arguments.allow_open)
    return with_data_dir(arguments, config)


async def _serve_until_signalled(config: Config, origin: Origin, logs_json: bool) -> None:
    signals = Signals()
    async with serve(config, origin, Clock()) as serving:
        if logs_json:  # a collector reads both streams
            logger.info("Warmgate is ready at %s", serving.url)
        else:
            print(banner(config, serving.url, serving.gateway.folder), flush=True)
        settle_interpreter()
        await signals.reload_until_stopped(serving.gateway.try_reload)
        signals.task.uncancel()
        patience = serving.server.config.timeouts.shutdown
        note_stopping(patience)
        try:
            await serving.server.drain(patience)
        except asyncio.CancelledError:
            signals.task.uncancel()
        signals.ignore_stops()
