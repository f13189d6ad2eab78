"""The gateway's files and vector stores, as `warmgate docs` uses them."""

import secrets
from argparse import Namespace
from typing import Any
from urllib.parse import quote

from warmgate.cli.client import Client, RefusedError, printable, tenant_client
from warmgate.core.errors import SetupError

Json = dict[str, Any]

DEFAULT_STORE = "default"
# The attribute that names the upload which a file replaced, in case a run ends before it has erased that.
PREVIOUS = "warmgate_previous"
_STORES = "/v1/vector_stores"
_NAMES_SHOWN = 10


class Stores:
    """`store` is always a store's id, and `file` one of its files as the gateway shows it."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._held_outside: dict[str, set[str]] = {}

    def listed(self) -> list[Json]:
        return self._every(_STORES)

    def named(self, name: str, *, create: bool = False) -> str:
        """Of several with one name the newest counts, as it does in the gateway's configuration."""
        stores = self.listed()
        for store in reversed(stores):
            if name in (store["id"], store["name"]):
                return str(store["id"])
        if create and not name.startswith("vs_"):
            return str(self._client.json("POST", _STORES, {"name": name})["id"])
        names = ", ".join(each["name"] or each["id"] for each in stores[-_NAMES_SHOWN:])
        hint = f"Pass --store with one of: {names}." if stores else "Make one with `warmgate docs add`."
        raise SetupError(printable(f"There is no store {name}. {hint}"))

    def delete(self, store: str) -> None:
        self._client.json("DELETE", f"{_STORES}/{store}")

    def search(self, store: str, body: Json) -> Any:
        return self._client.json("POST", f"{_STORES}/{store}/search", body)

    def files(self, store: str) -> list[Json]:
        return self._every(f"{_STORES}/{store}/files")

    def refreshed(self, store: str, file: Json) -> Any:
        return self._client.json("GET", f"{_STORES}/{store}/files/{file['id']}")

    def set_attributes(self, store: str, file: Json, attributes: Json) -> Any:
        return self._client.json("POST", f"{_STORES}/{store}/files/{file['id']}", {"attributes": attributes})

    def add(self, store: str, name: str, content: bytes, fields: Json) -> Any:
        upload = self._upload(name, content)
        try:
            return self._client.json("POST", f"{_STORES}/{store}/files", {"file_id": upload, **fields})
        except RefusedError:
            self._delete_if_there(f"/v1/files/{upload}")
            raise

    def discard(self, store: str, file: Json) -> bool:
        """Takes it out of the store. True if its upload was erased too."""
        if file["status"] == "completed":
            self.erase_previous(store, file)
        if self._erase(store, file["id"]):
            return True
        self._delete_if_there(f"{_STORES}/{store}/files/{file['id']}")
        return False

    def erase_previous(self, store: str, file: Json) -> None:
        if previous := file["attributes"].get(PREVIOUS):
            self._erase(store, str(previous))

    def _erase(self, store: str, upload: str) -> bool:
        """Deleting an upload takes it out of every store, so one that another store holds is spared."""
        if store not in self._held_outside:
            others = (each["id"] for each in self.listed() if each["id"] != store)
            self._held_outside[store] = {file["id"] for other in others for file in self.files(other)}
        if upload in self._held_outside[store]:
            return False
        self._delete_if_there(f"/v1/files/{quote(upload, safe='')}")
        return True

    def _upload(self, name: str, content: bytes) -> str:
        boundary = secrets.token_hex(16)
        field = f"--{boundary}\r\ncontent-disposition: form-data; name="
        head = (
            f'{field}"purpose"\r\n\r\nassistants\r\n{field}"file"; filename*=UTF-8\'\'{quote(name)}\r\n\r\n'
        )
        form = b"".join((head.encode(), content, f"\r\n--{boundary}--\r\n".encode()))
        headers = {"content-type": f"multipart/form-data; boundary={boundary}"}
        return str(self._client.json("POST", "/v1/files", form, headers)["id"])

    def _delete_if_there(self, path: str) -> None:
        try:
            self._client.json("DELETE", path)
        except RefusedError as error:
            if error.status != 404:
                raise

    def _every(self, path: str) -> list[Json]:
        """The oldest first."""
        items: list[Json] = []
        while True:
            after = f"&after={items[-1]['id']}" if items else ""
            page = self._client.json("GET", f"{path}?order=asc&limit=100{after}")
            items += page["data"]
            if not page["has_more"]:
                return items


def connect(arguments: Namespace) -> Stores:
    return Stores(tenant_client(arguments))
