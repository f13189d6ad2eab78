import itertools
import random
import secrets
import zlib
from contextlib import ExitStack

import openai
import pytest

from tests.support import samples
from tests.support.calling import PATIENCE, bearer, eventually
from tests.support.gateway import RunningGateway
from tests.support.needs import missing
from tests.support.upstream import Upstream
from warmgate.documents.library.extra import MISSING_EXTRA, has_extra

_TENANTS = 100


class Nodes:
    """Gateways that take an SDK's requests in turns. Other calls go to the first."""

    def __init__(self, *gateways):
        self._gateways, self._turns = gateways, itertools.cycle(gateways)
        self.url, self.get, self.post = gateways[0].url, gateways[0].get, gateways[0].post

    def aim(self, request):
        request.url = request.url.copy_with(port=int(next(self._turns).url.rpartition(":")[2]))

    def advance(self, seconds):
        for each in self._gateways:
            each.advance(seconds)


class Tenant:
    """The official SDK with one tenant's key, and the steps that most tests begin with."""

    def __init__(self, gateway, key="none"):
        self.gateway, self.headers = gateway, bearer(key)
        hooks = {"request": [gateway.aim]} if isinstance(gateway, Nodes) else {}
        self.sdk = openai.OpenAI(
            base_url=f"{gateway.url}/v1",
            api_key=key,
            max_retries=0,
            timeout=PATIENCE,
            http_client=openai.DefaultHttpxClient(event_hooks=hooks),
        )
        self.files, self.stores = self.sdk.files, self.sdk.vector_stores

    def upload(self, content, name="notes.txt", purpose="assistants", **fields):
        data = content.encode() if isinstance(content, str) else content
        return self.files.create(file=(name, data), purpose=purpose, **fields).id

    def add(self, store, content, name="notes.txt", replaces=None, **fields):
        """Returns once the file is searchable, or has failed."""
        file = self.upload(content, name)
        extra = {"replaces": replaces} if replaces else None
        self.stores.files.create(store, file_id=file, extra_body=extra, **fields)
        return self.ended(store, file)

    def store(self, *texts, **fields):
        store = self.stores.create(**fields).id
        for text in texts:
            assert self.add(store, text).status == "completed"
        return store

    def member(self, store, file):
        return self.stores.files.retrieve(file, vector_store_id=store)

    def ended(self, store, file):
        eventually(lambda: self.member(store, file).status != "in_progress")
        return self.member(store, file)

    def embedded(self, store, file):
        eventually(lambda: self.member(store, file).vectors == "completed")

    def search(self, store, query, **fields):
        return self.stores.search(store, query=query, **fields).data

    def texts(self, store, query, **fields):
        return [each.content[0].text.strip() for each in self.search(store, query, **fields)]


class EmbeddingUpstream(Upstream):
    """A vector counts a text's words, and a car is an automobile."""

    def __init__(self):
        super().__init__()
        self.script = self.answer
        self.inputs = []

    def answer(self, turn):
        if turn.target != samples.EMBEDDINGS:
            samples.answer(turn)
            return
        texts = turn.json["input"]
        self.inputs += texts
        data = [{"index": at, "embedding": _word_counts(text)} for at, text in enumerate(texts)]
        turn.reply({"object": "list", "data": data, "model": "e"})


def _word_counts(text):
    vector = [0.01] * 128
    for word in text.lower().replace("automobile", "car").split():
        vector[zlib.crc32(word.strip(".?").encode()) % len(vector)] += 1
    return vector


def _library_settings(folder, upstream, embeds):
    if not has_extra():
        missing(MISSING_EXTRA)
    settings = {
        "listen": "127.0.0.1:0",
        "data_dir": str(folder),
        "admin_key": "admin-secret",
        "upstreams": {"main": {"url": upstream.url, "apis": ["chat", "responses", "embeddings"]}},
        "models": {name: {"targets": [{"upstream": "main"}]} for name in ("m", "e")},
        "cache": {"when": "always", "memory": "32MB", "max_entry": "1MB"},
        "documents": {"workers": 1},
    }
    return settings | ({"embedder": {"model": "e", "deadline": "10s", "max_tokens": 2000}} if embeds else {})


class SharedLibrary:
    """One gateway for many tests, since its workers take time to start. Each test is another tenant."""

    def __init__(self, folder, embeds, stack, request):
        self.folder, self.upstream = folder, EmbeddingUpstream()
        stack.callback(self.upstream.close)
        keys = [{"key": f"key-of-tenant-{number}", "tenant": f"t{number}"} for number in range(_TENANTS)]
        self._keys, self._stack = (each["key"] for each in keys), stack
        settings = _library_settings(folder, self.upstream, embeds) | {"keys": keys}
        if request.param == "alone":
            self.gateway = self._start(settings, None)
            return
        valkey = request.getfixturevalue("valkey")
        cluster = {"valkey": valkey.url, "name": f"test_{secrets.token_hex(6)}", "deadline": "5s"}
        if request.param == "postgres":
            cluster["postgres"] = request.getfixturevalue("postgres").url
        self.gateway = Nodes(*(self._start(settings | {"cluster": cluster}, worker) for worker in (0, 1)))

    def _start(self, settings, worker):
        gateway = RunningGateway(settings, worker=worker)
        self._stack.callback(gateway.stop)
        return gateway

    def tenant(self):
        tenant = Tenant(self.gateway, next(self._keys))
        self._stack.callback(tenant.sdk.close)
        return tenant


@pytest.fixture(scope="module", params=("alone", "postgres"))
def shared_library(tmp_path_factory, request):
    with ExitStack() as stack:
        yield SharedLibrary(tmp_path_factory.mktemp("library"), False, stack, request)


@pytest.fixture(scope="module", params=("alone", "workers", "postgres"))
def embedding_library(tmp_path_factory, request):
    with ExitStack() as stack:
        yield SharedLibrary(tmp_path_factory.mktemp("library"), True, stack, request)


@pytest.fixture
def tenant(shared_library):
    return shared_library.tenant()


@pytest.fixture
def embedding_upstream(cleanup):
    upstream = EmbeddingUpstream()
    cleanup.callback(upstream.close)
    return upstream


@pytest.fixture
def library_settings(tmp_path, embedding_upstream):
    """For a test that needs a gateway of its own."""
    return lambda embeds=False: _library_settings(tmp_path / "state", embedding_upstream, embeds)


@pytest.fixture
def tenant_of(cleanup):
    def connect(gateway, key="none"):
        tenant = Tenant(gateway, key)
        cleanup.callback(tenant.sdk.close)
        return tenant

    return connect


@pytest.fixture
def paragraphs():
    """Makes paragraphs of invented words, the same ones for the same seed."""
    words = ["".join(each) for each in itertools.product(["ba", "do", "ki", "lu", "me", "so"], repeat=4)]

    def make(count, seed=0):
        chance = random.Random(seed)

        def sentence():
            return " ".join(chance.choices(words, k=chance.randint(6, 14))).capitalize() + "."

        return [" ".join(sentence() for _ in range(chance.randint(2, 6))) for _ in range(count)]

    return make
