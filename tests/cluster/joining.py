"""Nodes without a gateway, for tests of what lies beneath one."""

import asyncio
from contextlib import AsyncExitStack

import pytest

from tests.support.calling import PATIENCE
from warmgate.app.cluster import join_cluster
from warmgate.core.clock import Clock
from warmgate.core.config.loading import load_config


@pytest.fixture
async def join(cluster, cleanup):
    """It takes `cleanup`, so that its nodes leave before their servers stop."""
    async with AsyncExitStack() as stack:

        async def join_with(**changes):
            config = load_config({"cluster": cluster | changes}, {}).cluster
            return await stack.enter_async_context(join_cluster(config, Clock(), None))

        yield join_with


async def until(condition):
    async with asyncio.timeout(PATIENCE * 2):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
