"""What is deleted leaves memory too."""

import gc

import pytest

from tests.support.calling import eventually
from warmgate.documents.library.recent import Recent

_SECRET = "# Zanzibar\n\nThe cloves are under the stairs."


@pytest.fixture
def settings(library_settings):
    return library_settings()


@pytest.fixture(params=["alone", "workers", "postgres"])
def gateways(request, start, tmp_path):
    """The first deletes, and the last has read."""
    if request.param == "alone":
        return [start()]
    (tmp_path / "state").mkdir(exist_ok=True)
    section = request.getfixturevalue("cluster")
    if request.param == "postgres":
        section = section | {"postgres": request.getfixturevalue("postgres").url}
    return [start({"worker": worker}, cluster=section) for worker in (0, 1)]


def services_of(gateway):
    return gateway.on_loop(gateway.serving.gateway._lasting.documents.library.services)


def remembered(gateway):
    """Every entry of the library's caches, as text."""
    gateway.advance(0)
    caches = [forget.__self__ for forget in services_of(gateway).catalog.on_gone]
    return gateway.on_loop(lambda: [_text_of(entry) for each in caches for entry in each._entries.values()])


def _text_of(entry):
    reached, seen = [entry], set()
    for each in reached:
        if id(each) not in seen and not isinstance(each, type):
            seen.add(id(each))
            reached += [getattr(each, name) for name in getattr(each, "__struct_fields__", ())]
            reached += gc.get_referents(each)
    return repr([each for each in reached if isinstance(each, str | bytes)]).lower()


def test_a_deleted_file_and_store_leave_the_memory_of_every_process(gateways, tenant_of):
    deleter, reader = tenant_of(gateways[0]), tenant_of(gateways[-1])
    store = reader.store("Nutmeg is on the shelf.")
    file = reader.add(store, _SECRET, "secret.md").id
    assert reader.search(store, "cloves")[0].file_id == file
    parts = [{"type": "file", "file": {"file_id": file}}, {"type": "text", "text": "Where are the cloves?"}]
    reader.sdk.chat.completions.create(model="m", messages=[{"role": "user", "content": parts}])
    assert sum("zanzibar" in each for each in remembered(gateways[-1])) >= 4

    deleter.files.delete(file)
    assert not any("under the stairs" in each for each in remembered(gateways[0]))
    eventually(lambda: not any("zanzibar" in each for each in remembered(gateways[-1])))
    assert any(store.lower() in each for each in remembered(gateways[-1])), "its view need not be loaded anew"
    assert reader.texts(store, "nutmeg") == ["Nutmeg is on the shelf."]

    deleter.stores.delete(store)
    deleter.files.delete(deleter.files.list().data[0].id)
    eventually(lambda: remembered(gateways[-1]) == [])


def test_what_was_made_while_its_file_was_deleted_is_not_kept(gateway, tenant_of):
    tenant = tenant_of(gateway)
    kept, deleted = tenant.upload("One."), tenant.upload("Two.")
    tenant.files.delete(deleted)
    catalog = services_of(gateway).catalog
    (name,), recent = catalog.tenants, Recent(catalog, 1)
    recent.put("of one", "One.", 4, name, [kept])
    recent.put("of both", "One. Two.", 9, name, [kept, deleted])
    assert (recent.get("of one"), recent.get("of both")) == ("One.", None)
