"""Remembers which canaries were rolled back, so that a restart does not send traffic to them again."""

import logging
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor

import msgspec

from warmgate.core.errors import SetupError
from warmgate.stores.data_folder import DataFolder

logger = logging.getLogger("warmgate")

FORMAT_VERSION = 1
_NAME = "rollbacks.json"


class _Versioned(msgspec.Struct):
    format: int


class _File(_Versioned):
    trials: dict[str, str]


class Rollbacks(UserDict[str, str]):
    """From a trial's name to the reason why it was stopped."""

    def __init__(self, folder: DataFolder) -> None:
        super().__init__()
        self.data = _read(folder)
        self._folder = folder
        self._thread = ThreadPoolExecutor(1, "warmgate-rollbacks")

    def __setitem__(self, name: str, reason: str) -> None:
        super().__setitem__(name, reason)
        self._save()

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        self._save()

    def close(self) -> None:
        self._thread.shutdown()

    def _save(self) -> None:
        self._thread.submit(self._write, msgspec.json.encode(_File(FORMAT_VERSION, self.data)).decode())

    def _write(self, text: str) -> None:
        try:
            self._folder.write(_NAME, text)
        except SetupError as error:
            logger.error("%s", error)


def _read(folder: DataFolder) -> dict[str, str]:
    if not (text := folder.read(_NAME)):
        return {}
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).format) > FORMAT_VERSION:
            problem = f"has format {version}, and this Warmgate reads up to {FORMAT_VERSION}; upgrade"
            raise SetupError(f"{folder.path / _NAME} {problem}.")
        return msgspec.json.decode(text, type=_File).trials
    except (msgspec.DecodeError, RecursionError) as error:
        problem = f"is damaged ({error}). Deleting it resumes any canary that was rolled back"
        raise SetupError(f"{folder.path / _NAME} {problem}.") from None
