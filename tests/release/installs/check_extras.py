"""Each extra does its job with no other beside it."""

import gzip
from contextlib import closing

import openai
import pytest
import trustme

from tests.documents.pdf_files import pdf, picture, text
from tests.release.installs.installing import cached
from tests.support.calling import ADMIN, HIT, MISS, eventually
from tests.support.needs import model_snapshot
from tests.support.samples import ask

FERRY = pdf([text(72, 200, "The ferry leaves at noon.", 20)])


@pytest.fixture
def add_file(cleanup):
    """Returns a store's file once it has been read, and what a search for the ferry finds."""

    def add(gateway, name, content):
        client = cleanup.enter_context(openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="unused"))
        stores = client.vector_stores
        store = stores.create().id
        file = stores.files.upload_and_poll(vector_store_id=store, file=(name, content))
        return file, " ".join(each.content[0].text for each in stores.search(store, query="ferries").data)

    return add


def scan_of(document):
    import pypdfium2

    with closing(pypdfium2.PdfDocument(document)) as source:
        pixels = source[0].render(1, grayscale=True).to_numpy().tobytes()
    return pdf([picture(1, pixels, 612, 792)])


def test_local(install, serve_with):
    install("local")
    gateway = serve_with(upstreams={"main": {"provider": "local", "model": str(model_snapshot())}})
    reply = gateway.post(ask("What is the capital of France?", max_tokens=10, temperature=0))
    assert "Paris" in reply.json["choices"][0]["message"]["content"]


def test_semantic(install, serve_with, embedder_folder):
    install("semantic")
    gateway = serve_with(
        cache={"match": "semantic"}, embedder={"model": str(embedder_folder), "deadline": "10s"}
    )
    assert gateway.post(ask("How can I reset my password?")).cache == MISS
    again = ask("What is the way to reset my password?")
    assert eventually(lambda: cached(gateway, again)) == "warmgate; hit; detail=semantic"


def test_documents(install, serve_with, add_file):
    install("documents")
    gateway = serve_with()
    for name, content in (
        ("a.pdf", FERRY),
        ("a.md", b"# Times\n\nThe ferry leaves at noon."),
        ("a.html", b"<p>The ferry leaves at noon.</p>"),
        ("a.txt", "渡轮中午开船，请提前到码头。The ferry leaves at noon.".encode("gbk")),
    ):
        file, found = add_file(gateway, name, content)
        assert (file.last_error, "at noon" in found) == (None, True), name
    file, _ = add_file(gateway, "scan.pdf", scan_of(FERRY))
    assert "warmgate[ocr]" in file.last_error.message


def test_ocr(install, serve_with, add_file):
    install("ocr")
    file, found = add_file(serve_with(), "scan.pdf", scan_of(FERRY))
    assert (file.last_error, "at noon" in found) == (None, True)


def test_otel(install, serve_with, new_upstream):
    install("otel")
    collector = new_upstream()
    collector.script = lambda turn: turn.reply(b"", headers={"content-type": "application/x-protobuf"})
    gateway = serve_with(tracing={"endpoint": collector.url, "service_name": "installed"})
    gateway.post(ask())
    assert b"installed" in gzip.decompress(eventually(lambda: collector.posts)[0].body)


def test_http3(install, serve_with, home):
    from tests.support.multiplexing import Http2Caller, Http3Caller

    install("http3")
    authority = trustme.CA()
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(home / "tls.pem")
    authority.cert_pem.write_to_path(home / "ca.pem")
    gateway = serve_with(tls={"cert_file": "tls.pem"}, http={"http2": True, "http3": True})
    for kind, outcome in ((Http2Caller, MISS), (Http3Caller, HIT)):
        with closing(kind(gateway.port, home / "ca.pem")) as caller:
            assert caller.post(ask()).cache == outcome


def test_cluster(install, serve_with, cluster, postgres):
    install("cluster")
    cluster |= {"postgres": postgres.url}
    first = serve_with("--workers", 2, cluster=cluster)
    second = serve_with(cluster=cluster, data_dir="second")
    key = {"x-api-key": first.post({"tenant": "team"}, "/admin/keys", ADMIN).json["key"]}
    answer = first.post(ask(), headers=key).body
    only_cached = key | {"cache-control": "only-if-cached"}
    eventually(lambda: second.post(ask(), headers=only_cached).body == answer)
