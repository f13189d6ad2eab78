"""`warmgate check`."""

import asyncio
import os
from argparse import Namespace

from warmgate.access.tenants import stored_keys_of
from warmgate.app.cluster import require_cluster_extra
from warmgate.app.serving import check_http_versions
from warmgate.app.settings import settle
from warmgate.app.tracing import check_tracing
from warmgate.app.upstreams import Upstreams, tls_contexts
from warmgate.cli.banner import summary
from warmgate.cli.options import config_file, read_config
from warmgate.core.clock import Clock, Sweeper
from warmgate.core.errors import ApiError, SetupError
from warmgate.dialects.providers import LOCAL
from warmgate.http.tls import server_context
from warmgate.routing.catalog import list_models
from warmgate.routing.discovery import points_at
from warmgate.routing.upstream import Upstream
from warmgate.stores.data_folder import DataFolder


def run(arguments: Namespace) -> int:
    arguments.config = arguments.file or arguments.config
    source = config_file(arguments)
    config = settle(read_config(arguments), source, os.environ)
    for name, upstream in config.upstreams.items():
        if points_at(upstream.url or "", config.listen):
            raise SetupError(f"{source}: upstreams.{name}.url: the gateway is pointed at itself")
    check_http_versions(config)
    check_tracing(config)
    if config.cluster is not None:
        require_cluster_extra()
    if config.tls is not None:
        server_context(config.tls)
    upstreams = Upstreams(config, os.environ, Sweeper(Clock()), tls_contexts(config))
    for model in upstreams.local_models.values():
        model.kind.require_extra()
    print(f"{source} is valid." if source else "There is no configuration file, so these defaults apply.")
    print(summary(config, DataFolder(config.data_dir), stored_keys_of(config)))
    return 0 if not arguments.connect or asyncio.run(_all_answer(upstreams)) else 1


async def _all_answer(upstreams: Upstreams) -> bool:
    remote = [each for each in upstreams.by_name.values() if each.config.provider != LOCAL]
    try:
        return all(await asyncio.gather(*map(_answers, remote)))
    finally:
        await upstreams.close()


async def _answers(upstream: Upstream) -> bool:
    try:
        print(f"The upstream `{upstream.name}` lists {len(await list_models(upstream, b''))} models.")
    except ApiError as error:
        has_no_list = error.status in (404, 405)
        print(
            f"The upstream `{upstream.name}` answers, but has no list of models."
            if has_no_list
            else error.message
        )
        return has_no_list
    return True
