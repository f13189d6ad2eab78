"""Translation through a running gateway."""

import pytest

from tests.crossing.scripts import model
from tests.translation.reply_readers import sdks_at
from tests.translation.reply_support import APIS


@pytest.fixture
def settings(settings, upstream):
    """For each API, an upstream and a model of that name which speak only it. One server is behind all."""
    return settings | {
        "upstreams": {api: {"url": upstream.url, "apis": [api]} for api in APIS},
        "models": {api: model(api) for api in APIS},
    }


@pytest.fixture
def sdks(gateway, upstream):
    with sdks_at(gateway.url, upstream) as readers:
        yield readers
