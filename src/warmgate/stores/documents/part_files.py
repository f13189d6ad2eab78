"""Parts as files, in a folder for each content. These calls block, and raise OSError."""

import os
from collections.abc import Collection
from pathlib import Path


class PartFiles:
    def __init__(self, root: Path) -> None:
        self._root = root

    def contents(self) -> list[str]:
        return _folders_in(self._root)

    def read(self, content: str, name: str) -> bytes | None:
        try:
            return (self._root / content / name).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, content: str, name: str, data: bytes | memoryview) -> None:
        folder = self._root / content
        make_folder(self._root)
        make_folder(folder)
        draft = folder / f"{name}.new"
        try:
            with open(os.open(draft, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600), "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(folder / name)
        except OSError:
            draft.unlink(missing_ok=True)
            raise
        sync_folder(folder)

    def keep_only(self, content: str, names: Collection[str]) -> None:
        folder = self._root / content
        if not folder.is_dir():
            return
        unwanted = [path for path in folder.iterdir() if path.name not in names]
        for path in unwanted:
            path.unlink()
        if not names:
            folder.rmdir()
            sync_folder(self._root)
        elif unwanted:
            sync_folder(folder)


def make_folder(path: Path) -> None:
    if not path.is_dir():
        path.mkdir(mode=0o700, exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _folders_in(root: Path) -> list[str]:
    return [path.name for path in root.iterdir() if path.is_dir()] if root.is_dir() else []
