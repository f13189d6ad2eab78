"""How commands call a running gateway."""

import http.client
import json
import os
import ssl
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

from warmgate.cli.options import read_config
from warmgate.core.config.schema import Config
from warmgate.core.config.values import parse_secret, parse_url
from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder

_PATIENCE_SECONDS = 660


class RefusedError(SetupError):
    """The gateway answered, with an error."""

    def __init__(self, status: int, body: bytes) -> None:
        super().__init__(f"{status}: {error_message(body)}")
        self.status = status


class NoGatewayError(SetupError):
    """Nothing is running where the command looked."""


class Client:
    def __init__(self, arguments: Namespace, config: Config, key: str | None) -> None:
        own = f"{'https' if config.tls else 'http'}://{config.listen.reachable()}"
        self.url: str = (arguments.url or DataFolder(config.data_dir).read_address() or own).rstrip("/")
        self.url = self.url.removesuffix("/v1") if "://" in self.url else f"http://{self.url}"
        try:
            self._parts = urlsplit(parse_url(self.url))
        except ValueError as error:
            raise SetupError(f"{self.url} {error}") from None
        try:
            self._headers = {"authorization": f"Bearer {parse_secret(key)}"} if key else {}
        except ValueError as error:
            raise SetupError(f"The key {error}") from None
        self._own_certificate = config.tls.cert_file if config.tls and not arguments.url else None

    def json(
        self, method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Any:
        with self.open(method, path, body, headers) as reply:
            try:
                return json.load(reply)
            except ValueError:
                raise SetupError(f"What answers at {self.url} is not Warmgate.") from None

    @contextmanager
    def open(
        self, method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Iterator[http.client.HTTPResponse]:
        if not isinstance(body, bytes | None):
            body = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        headers = {"content-type": "application/json", **self._headers, **(headers or {})}
        try:
            with closing(self._connect()) as connection:
                connection.request(method, self._parts.path + path, body, headers)
                with connection.getresponse() as reply:
                    if reply.status != 200:
                        raise RefusedError(reply.status, reply.read())
                    yield reply
        except ConnectionRefusedError:
            raise NoGatewayError(
                f"No gateway answers at {self.url}. Start one with `warmgate serve`."
            ) from None
        except (OSError, http.client.HTTPException) as error:
            raise SetupError(f"The call to {self.url} failed: {error}") from None

    def _connect(self) -> http.client.HTTPConnection:
        if self._parts.scheme == "http":
            return http.client.HTTPConnection(self._parts.netloc, timeout=_PATIENCE_SECONDS)
        context = ssl.create_default_context(cafile=self._own_certificate)
        if self._own_certificate is not None:
            # The gateway's own certificate is the only one trusted, under whatever name it was issued.
            context.check_hostname = False
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        return http.client.HTTPSConnection(self._parts.netloc, timeout=_PATIENCE_SECONDS, context=context)


def tenant_client(arguments: Namespace) -> Client:
    config = read_config(arguments)
    # A configured key goes only to the gateway of that configuration.
    configured = config.keys[0].key if config.keys and not arguments.url else None
    return Client(arguments, config, arguments.key or os.environ.get("WARMGATE_KEY") or configured)


def admin_client(arguments: Namespace) -> Client:
    config = read_config(arguments)
    folder = DataFolder(config.data_dir)
    key = arguments.admin_key or config.admin_key or folder.read_admin_key()
    if arguments.url:
        key = arguments.admin_key or os.environ.get("WARMGATE_ADMIN_KEY") or key
    if key is None:
        raise NoGatewayError(
            f"There is no admin key in {folder.path}. Pass the gateway's --config or --data-dir."
        )
    return Client(arguments, config, key)


def error_message(body: bytes) -> str:
    try:
        return printable(str(json.loads(body)["error"]["message"]))
    except (ValueError, LookupError, TypeError):
        return printable(body[:1000].decode(errors="replace"))


def printable(text: str) -> str:
    """Text from a model or a tenant must not be able to drive the terminal."""
    return "".join(each for each in text if each in "\n\t" or not (each < " " or "\x7f" <= each <= "\x9f"))
