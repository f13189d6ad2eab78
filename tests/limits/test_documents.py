"""Uploads, searches and files, at each limit and one past it."""

import asyncio

import pytest

from tests.limits.edges import MB, served_up_to, taken_up_to
from tests.support.needs import missing
from tests.support.samples import RESPONSES
from warmgate.core.errors import ApiError
from warmgate.documents.library.extra import MISSING_EXTRA, has_extra
from warmgate.documents.library.shared_work import SharedWork
from warmgate.documents.parsing import parse
from warmgate.documents.structure import DocumentError

STORES = "/v1/vector_stores"


@pytest.fixture(autouse=True)
def extra():
    if not has_extra():
        missing(MISSING_EXTRA)


def upload(gateway, name="a.txt", content=b"x", fields=2):
    parts = [
        b'name="purpose"\r\n\r\nassistants',
        b'name="file"; filename="%b"\r\n\r\n%b' % (name.encode(), content),
    ]
    parts += [b'name="f%d"\r\n\r\n' % number for number in range(fields - 2)]
    form = b"".join(b"--B\r\nContent-Disposition: form-data; %b\r\n" % each for each in parts) + b"--B--"
    return gateway.post(form, "/v1/files", {"content-type": "multipart/form-data; boundary=B"})


def test_upload(start):
    gateway = start(limits={"body": "1MB"})
    assert upload(gateway, content=b"x" * (MB - 200)).json["bytes"] == MB - 200
    assert upload(gateway, content=b"x" * MB).status == 413
    served_up_to(512, lambda length: upload(gateway, "n" * length), 400, "512")
    served_up_to(16, lambda count: upload(gateway, fields=count), 400, "16")


def test_json_body(gateway):
    served_up_to(2 * MB, lambda size: gateway.post(b"{}".ljust(size), STORES), 413, "2 MB")


def test_batch(gateway):
    file = upload(gateway).json["id"]
    served_up_to(2000, lambda count: gateway.post({"file_ids": [file] * count}, STORES), 400, "2000")


def test_metadata(gateway):
    def send(metadata):
        return gateway.post({"metadata": metadata}, STORES)

    served_up_to(16, lambda count: send({f"k{number}": "" for number in range(count)}), 400, "16")
    served_up_to(64, lambda length: send({"k" * length: ""}), 400, "64")
    served_up_to(512, lambda length: send({"k": "v" * length}), 400, "512")


@pytest.fixture
def search(gateway):
    store = gateway.post({}, STORES).json["id"]
    return lambda **fields: gateway.post({"query": "leave"} | fields, f"{STORES}/{store}/search")


def test_search(search):
    served_up_to(10, lambda count: search(query=["leave"] * count), 400, "10")
    served_up_to(50, lambda count: search(max_num_results=count), 400, "50")


def test_filter(search):
    def term(value, kind="eq"):
        return {"type": kind, "key": "k", "value": value}

    def nested(depth):
        return term(1) if depth == 1 else {"type": "and", "filters": [nested(depth - 1)]}

    served_up_to(8, lambda depth: search(filters=nested(depth)), 400, "8 deep")
    served_up_to(100, lambda n: search(filters={"type": "or", "filters": [term(1)] * (n - 1)}), 400, "100")
    served_up_to(1000, lambda count: search(filters=term(list(range(count)), "in")), 400, "values")
    served_up_to(1024, lambda length: search(filters=term("v" * length)), 400, "1024")


def test_stores_in_a_request(gateway):
    stores = [gateway.post({}, STORES).json["id"] for _ in range(33)]

    def send(count):
        tool = {"type": "file_search", "vector_store_ids": stores[:count]}
        return gateway.post({"model": "m", "input": "leave", "tools": [tool]}, RESPONSES)

    served_up_to(32, send, 400, "32")


def test_word_file(monkeypatch):
    from tests.documents.test_formats_docx import docx, paragraph
    from warmgate.documents.parsing.docx import package

    monkeypatch.setattr(package, "MAX_UNPACKED_BYTES", MB)
    assert len(parse(docx(paragraph("x" * (MB - 1000))), "a.docx").text) >= MB - 1000
    with pytest.raises(DocumentError, match="1 MB"):
        parse(docx(paragraph("x" * MB)), "a.docx")


def test_html():
    def with_columns(count):
        return parse(b"<table>" + (b"<tr>" + b"<td>a" * count) * 2, "a.html")

    taken_up_to(1000, with_columns, DocumentError, "1,000 columns")
    assert parse(b"<div>" * 2040 + b"end", "a.html").text.strip() == "end"
    with pytest.raises(DocumentError, match="nested too deeply"):
        parse(b"<div>" * 2049 + b"end", "a.html")


def test_text(monkeypatch):
    from warmgate.documents.parsing import passages

    monkeypatch.setattr(passages, "MAX_CHARACTERS", 1000)
    assert len(parse(b"<p>" + b"x" * 990, "a.html").text.strip()) == 990
    with pytest.raises(DocumentError, match="1,000 characters"):
        parse(b"<p>" + b"x" * 1001, "a.html")


def test_work_under_way():
    async def crowd():
        shared, never = SharedWork(), asyncio.Event()
        waiting = [asyncio.create_task(shared.result(key, never.wait)) for key in [*range(256), 0, 256]]
        with pytest.raises(ApiError, match="Too many"):
            await waiting.pop()
        never.set()
        return await asyncio.gather(*waiting)

    assert asyncio.run(crowd()) == [True] * 257
