import pytest

from tests.support.needs import need_semantic_extra
from tests.support.similar import Referee, Vectors


@pytest.fixture
def embeddings(new_upstream):
    upstream = new_upstream()
    upstream.script = Vectors()
    return upstream


@pytest.fixture
def vectors(embeddings):
    return embeddings.script


@pytest.fixture
def judging(new_upstream):
    upstream = new_upstream()
    upstream.script = Referee()
    return upstream


@pytest.fixture
def referee(judging):
    return judging.script


@pytest.fixture
def matching(start, settings, embeddings, judging):
    """Starts a gateway that matches similar questions. Other keywords go under `cache.similar`."""
    settings["upstreams"] |= {
        "vectors": {"url": embeddings.url, "apis": ["embeddings"]},
        "referee": {"url": judging.url, "apis": ["chat"]},
    }
    settings["models"] |= {
        "other": {"targets": [{"upstream": "main"}]},
        "vectors": {"targets": [{"upstream": "vectors"}]},
        "referee": {"targets": [{"upstream": "referee"}]},
    }

    def start_gateway(match="semantic", judge=None, cache=None, embedder=None, options=None, **similar):
        sections = {"cache": {"match": match, "memory": "16MB", "max_entry": "1MB", **(cache or {})}}
        sections["cache"]["similar"] = {"threshold": 0.8} | similar
        if judge is not None:
            sections["cache"]["judge"] = {"model": "referee"} | judge
        if match == "semantic":
            need_semantic_extra()
            sections["embedder"] = {"model": "vectors", "deadline": "10s"} | (embedder or {})
        return start(options, **sections)

    return start_gateway
