from contextlib import closing

import pytest

from tests.engines.harness import SilentServer


@pytest.fixture
def silent_server():
    with closing(SilentServer()) as server:
        yield server
