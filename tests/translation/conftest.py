import pytest

from tests.translation.reply_readers import running_sdks


@pytest.fixture(scope="module")
def sdks():
    with running_sdks() as readers:
        yield readers
