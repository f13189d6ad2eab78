from contextlib import closing

import pytest
import pytest_asyncio

from tests.engines.harness import SilentServer, runnable_snapshot, serving


@pytest.fixture
def silent_server():
    with closing(SilentServer()) as server:
        yield server


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def client():
    async with serving(runnable_snapshot()) as client:
        yield client
