"""The folder in which a gateway keeps its state. Only its user can read it."""

import fcntl
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from warmgate.core.config.values import parse_secret
from warmgate.core.errors import SetupError
from warmgate.core.text_files import decode_text

logger = logging.getLogger("warmgate")

ADMIN_KEY_FILE = "admin.key"
_ADDRESS = "address"
_LOCK = "lock"


class DataFolder:
    def __init__(self, path: Path | None) -> None:
        if path is None:
            from platformdirs import user_data_path

            path = user_data_path("warmgate", appauthor=False)
        self.path = path

    @contextmanager
    def held(self) -> Iterator[None]:
        """Create the folder, and keep other gateways out of it. The lock ends with the process."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise self._unusable(error) from None
        with self.private_file(_LOCK).open("r+b") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                where = f" at {address}" if (address := self.read_address()) else ""
                raise SetupError(
                    f"Another gateway{where} is using the data folder {self.path}."
                    " Stop it, or give this one its own with --data-dir."
                ) from None
            except OSError as error:
                raise self._unusable(error) from None
            yield

    def private_file(self, name: str) -> Path:
        """The path of a file that exists and that only this user can read."""
        path = self.path / name
        try:
            # Closing a file drops every lock that SQLite has on it in this process.
            if not (path.is_file() and os.access(path, os.W_OK)):
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise self._unusable(error) from None
        return path

    def read_admin_key(self) -> str | None:
        text = self.read(ADMIN_KEY_FILE)
        try:
            return parse_secret(text) if text else None
        except ValueError as error:
            raise SetupError(
                f"{self.path / ADMIN_KEY_FILE} {error}; delete it to have a new key made."
            ) from None

    def ensure_admin_key(self) -> str:
        key = self.read_admin_key()
        if key is None:
            key = f"wg-admin-{secrets.token_urlsafe(32)}"
            self.write(ADMIN_KEY_FILE, key)
        return key

    def read_address(self) -> str | None:
        """The URL of the gateway that runs on this folder."""
        return self.read(_ADDRESS) or None

    def write_address(self, url: str) -> None:
        self.write(_ADDRESS, url)

    def remove_address(self) -> None:
        (self.path / _ADDRESS).unlink(missing_ok=True)

    def read(self, name: str) -> str:
        try:
            return decode_text((self.path / name).read_bytes()).strip()
        except FileNotFoundError:
            return ""
        except (OSError, ValueError) as error:
            raise self._unusable(error) from None

    def write(self, name: str, text: str) -> None:
        draft = self.private_file(f"{name}.new")
        try:
            draft.write_text(f"{text}\n")
            draft.replace(self.path / name)
        except OSError as error:
            # A full disk is no reason not to serve.
            logger.error("Cannot write %s: %s.", self.path / name, error.strerror)

    def _unusable(self, error: Exception) -> SetupError:
        cause = getattr(error, "strerror", None) or error
        return SetupError(f"Cannot use the data folder {self.path}: {cause}. Choose another with --data-dir.")
