"""The Files API."""

import openai
import pytest

from tests.support.calling import eventually


def test_a_file_comes_back_as_it_was_sent(tenant):
    data = bytes(range(256)) * 5000 + b"\r\n--"
    file = tenant.files.create(file=('年报 "2024".bin', data), purpose="batch")
    assert (file.filename, file.bytes, file.purpose) == ('年报 "2024".bin', len(data), "batch")
    assert tenant.files.retrieve(file.id) == file
    assert tenant.files.content(file.id).content == data
    assert tenant.files.delete(file.id).deleted
    for call in (tenant.files.retrieve, tenant.files.content, tenant.files.delete):
        with pytest.raises(openai.NotFoundError):
            call(file.id)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_file_extract_gives_the_text(tenant, encoding):
    page = "<html><body><h1>请假制度</h1><p>员工每年可以享受十天带薪年假，需要提前申请。</p></body></html>"
    text = tenant.files.content(tenant.upload(page.encode(encoding), "制度.HTML", "file-extract")).text
    assert "员工每年可以享受十天带薪年假" in text
    assert "<p>" not in text


def test_an_unreadable_file_names_the_cause(tenant):
    file = tenant.upload(b"%PDF-1.7 and nothing more", "broken.pdf", "file-extract")
    with pytest.raises(openai.BadRequestError, match=r"broken\.pdf.* cannot be read"):
        tenant.files.content(file)
    eventually(lambda: tenant.files.retrieve(file).status == "error")
    assert "PDF" in tenant.files.retrieve(file).status_details


def test_files_are_listed_in_pages(tenant):
    ids = [tenant.upload(f"{number}", purpose="batch" if number % 2 else "evals") for number in range(7)]
    assert [each.id for each in tenant.files.list(limit=3)] == ids[::-1]
    assert [each.id for each in tenant.files.list(limit=2, order="asc", purpose="batch")] == ids[1::2]
    for each in tenant.files.list(limit=2):
        tenant.files.delete(each.id)
    assert tenant.files.list().data == []


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"content": b""}, "not empty"),
        ({"content": b"x", "purpose": "other"}, "`purpose` must be"),
        ({"content": b"x", "name": "n" * 513}, "512"),
        ({"content": b"x", "expires_after": {"anchor": "created_at", "seconds": 5}}, "3600"),
    ],
)
def test_a_bad_upload_is_refused(tenant, fields, named):
    with pytest.raises(openai.BadRequestError, match=named):
        tenant.upload(**fields)
    assert tenant.files.list().data == []


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json", b"{}"),
        ("multipart/form-data; boundary=b", b""),
        (
            "multipart/form-data; boundary=b",
            b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nHalf',
        ),
        ("multipart/form-data; boundary=b", b"--b\r\nContent-Type: text/plain\r\n\r\nx\r\n--b--"),
    ],
)
def test_a_broken_form_is_refused(tenant, kind, body):
    reply = tenant.gateway.post(body, "/v1/files", tenant.headers | {"content-type": kind})
    assert reply.status == 400
    assert "form" in reply.message


def test_a_file_expires_and_leaves_its_stores(tenant, shared_library):
    file = tenant.upload("A passing wombat.", expires_after={"anchor": "created_at", "seconds": 3600})
    store = tenant.stores.create(file_ids=[file]).id
    assert tenant.ended(store, file).status == "completed"
    shared_library.gateway.advance(3601)
    with pytest.raises(openai.NotFoundError):
        tenant.files.retrieve(file)
    eventually(lambda: tenant.files.list().data == [])
    assert tenant.search(store, "wombat") == []
